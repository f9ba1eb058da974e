#include "harness/cudagraph/program.hpp"
#include "minifier/calls/reduce.hpp"
#include "minifier/calls/subject.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

CheckedProgram check_confined(const MinifyInput& input, const ProgramRun& real, Task& task) {
  const Confiner confiner(task.installation, real.cuda);
  say("running the program confined, under `check`, to look for a stale read");
  Command command = confined_command(input, confiner, task);
  command.limit = limit_for_rerun(real, task.rules);
  return check_program(command, task.installation.workspace());
}

/// The program's findings and their remedies, as an addition to a result.
Result findings_of(CheckReport report) {
  report.invariants.clear();
  report.notes.clear();
  return {.stale_reads = render_text(report),
          .notes = {"The program reads an output of a CUDA graph after a later call has taken its "
                    "memory. In the program:"},
          .fields = {{"findings", encode(report).at("findings")}}};
}

/// Reduces the first of them, on stand-in graphs.
Result minify_finding(const CheckedProgram& checked, Task& task) {
  if (checked.scenario.empty()) return {};
  Result result = minify_scenario(
      parse_scenario(checked.scenario, kScenarioName, task.installation.store()), task);
  add_to(result, findings_of(checked.report));
  return result;
}

}  // namespace

/// Runs the program under `check`. A stale read is reduced if nothing else shows it, and otherwise
/// only told of.
StepResult find_stale_reads(const StepInput& in) {
  const CheckedProgram checked = check_confined(in.input, in.real.run, in.task);
  const bool ended_well = in.facts.end == plan::RunEnd::Well;
  if (checked.report.findings.empty() && checked.exit.ok() != ended_well)
    return {
        plan::CannotRun{"it does not end in the same way when it is run confined, under `check`"}};
  if (checked.report.findings.empty()) return {plan::NotReproduced{}};
  const bool is_wanted = ended_well || in.facts.end == plan::RunEnd::StaleRead;
  if (is_wanted && !in.best.reduced && !checked.scenario.empty())
    return of_reduction(minify_finding(checked, in.task));
  return {plan::Noted{}, findings_of(checked.report)};
}

Result minify_first_stale_read(const MinifyInput& input, Task& task) {
  return minify_finding(check_confined(input, {}, task), task);
}

}  // namespace fxr
