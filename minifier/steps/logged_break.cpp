#include <fmt/format.h>

#include "minifier/source/blame.hpp"
#include "minifier/source/diagnose.hpp"
#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// The part of a log that is about one graph break.
std::string record_of(const std::string& reason, const std::string& log) {
  constexpr std::string_view kStart = "Graph break in user code";
  const auto at = log.find(first_line(reason));
  const auto start = at == std::string::npos ? at : log.rfind(kStart, at);
  return start == std::string::npos ? "" : log.substr(start, log.find(kStart, at) - start);
}

/// The reason for a graph break that `filter` is for. From then on the filter accepts that reason.
std::optional<std::string> wanted_break(const ProgramJobs::Finished& run, Filter& filter) {
  const std::vector<std::string> reasons = run.answer.is_array() ? run.answer : Json::array();
  for (const auto& reason : reasons) {
    if (filter.accepts({.message = reason})) return reason;
  }
  // The filter may be for what the log says around the reason, such as the user's line.
  for (const auto& reason : reasons) {
    if (!filter.accepts({.log = record_of(reason, run.verdict.log)})) continue;
    filter = {};
    return reason;
  }
  return std::nullopt;
}

}  // namespace

/// Makes a graph break that the filter accepts the program's failure, and reduces its source.
StepResult reduce_logged_break(const StepInput& in) {
  ConfinedProgram program(in.real.run, in.facts.cuda_graphs, in.task);
  const auto run = program.jobs.run(program.source, {.log_breaks = true}, program.limit());
  const auto reason = wanted_break(run, in.task.rules.filter);
  if (!reason && run.verdict.outcome != Outcome::Pass)
    return {plan::CannotRun{"confined, it gives " + run.verdict.summary()}};
  if (!reason) return {plan::NotReproduced{}};
  program.jobs.epilogue = fmt::format(
      "from torch._dynamo.utils import counters\n"
      "for reason in counters['graph_break'] + counters['unimplemented']:\n"
      "    assert {} not in reason, reason\n",
      python_string(first_line(*reason)));
  program.real.verdict = program.run({});
  if (program.real.verdict.exception != "AssertionError" || find_own_error(program))
    return {plan::CannotRun{"its graph break does not come back"}};
  find_stage_and_cure(program);
  return of_reduction(minify_source(program));
}

}  // namespace fxr
