#include "minifier/steps/stale_reads.hpp"

#include "minifier/calls/reduce.hpp"
#include "minifier/calls/subject.hpp"

namespace fxr {

CheckedProgram check_input(const MinifyInput& input, Task& task) {
  Workspace& workspace = task.installation.workspace();
  say("running the program under `check`, to look for a stale read");
  return check_program({.command = input.command,
                        .bundle = {},
                        .timeout = task.installation.timeout() + 2 * task.rules.clock.seconds(),
                        .cwd = input.cwd,
                        .log = workspace.new_folder("program") / "log"},
                       workspace);
}

bool minify_stale_read(const CheckedProgram& checked, Task& task) {
  if (checked.scenario.empty()) return false;
  minify_scenario(parse_scenario(checked.scenario, kScenarioName, task.installation.store()), task);
  add_findings(checked.report, task.result);
  return true;
}

void add_findings(const CheckReport& report, Result& result) {
  if (report.findings.empty()) return;
  CheckReport alone = report;
  alone.invariants.clear();
  alone.notes.clear();
  result.stale_reads = render_text(alone);
  result.fields["findings"] = encode(report).at("findings");
  result.notes.emplace_back(
      "The program reads an output of a CUDA graph after a later call has taken its memory. In the "
      "program:");
  if (result.fields.contains("notes")) result.fields["notes"].push_back(result.notes.back());
}

}  // namespace fxr
