#include "minifier/scenario.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/error.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"
#include "harness/cudagraph/program.hpp"
#include "harness/cudagraph/remedies.hpp"
#include "harness/cudagraph/script.hpp"

namespace fxr {
namespace {

/// A breach by the runtime says more than the stale read that brought it out.
const Finding& main_finding(const CheckReport& report) {
  const auto found = std::ranges::find_if(
      report.findings, [](const Finding& finding) { return finding.invariant != kNoStaleRead; });
  return found == report.findings.end() ? report.findings.at(0) : *found;
}

bool has_finding(const CheckReport& report, const std::string& invariant, const std::string& kept) {
  return std::ranges::any_of(report.findings, [&](const Finding& finding) {
    return finding.invariant == invariant && finding.kept == kept;
  });
}

/// On a GPU the script itself must fail. Elsewhere it must show a stale read under the checker.
bool confirm_scenario_script(const fs::path& folder, const std::string& runtime, Lab& lab) {
  const std::vector<std::string> command{lab.python(), fs::absolute(folder / "repro.py")};
  if (runtime == "model") {
    const auto log = lab.workspace().new_folder("script") / "log";
    return !check_program({.command = command, .bundle = {}, .timeout = lab.timeout(), .log = log},
                          lab.workspace())
                .report.findings.empty();
  }
  const Ended ended = lab.pool().run({.launch = {.command = command}, .timeout = lab.timeout()});
  return !ended.exit.ok() &&
         contains_any(ended.log, {"has been overwritten", "was silently overwritten"});
}

std::string scenario_report(const ScenarioResult& result, const std::string& script) {
  const bool modelled = result.report.runtime == "model";
  const auto* status = !result.verified
                           ? "The script has **not** been confirmed in a fresh interpreter."
                       : modelled ? "In a fresh interpreter the lifetime model found the stale "
                                    "read in the script. It has not run on a GPU."
                                  : "The script failed on the GPU in a fresh interpreter.";
  return fmt::format("## Failure\n\n{}\n## Repro\n\nReduced from {} to {}. {}\n\n{}",
                     markdown_block(render_text(result.report)),
                     plural(result.before.size(), "step"), result.after.size(), status,
                     markdown_block(script, "python"));
}

}  // namespace

std::size_t count_ops(const Scenario& scenario) {
  std::size_t ops = 0;
  for (const auto& entry : scenario.graphs) ops += entry.second.ops();
  return ops;
}

ScenarioResult minify_scenario(const Scenario& scenario, const fs::path& folder, Lab& lab) {
  const auto runtime = choose_runtime(lab);
  ScenarioResult result{.report = run_scenario(scenario, runtime, lab),
                        .before = scenario,
                        .after = scenario,
                        .trials = 1};
  if (result.report.findings.empty()) return result;
  const Finding target = main_finding(result.report);
  const auto summary =
      fmt::format("A breach of {}, by a tensor kept through: {}", target.invariant, target.kept);
  const auto path = folder / "scenario.yaml";
  if (std::error_code ignored; fs::equivalent(path, scenario.file, ignored))
    throw InputError(path,
                     "would be overwritten by its own reduction; choose another output folder");
  const auto save = [&](const Scenario& best) {
    write_file(path, write_scenario(best));
    write_file(folder / "repro.py", scenario_script(best, summary));
  };
  const Stopwatch clock;
  const auto still_fails = [&](const Scenario& candidate) {
    check_interrupt();
    if (clock.seconds() > lab.settings().budget.value_or(INFINITY)) return false;
    ++result.trials;
    // The model costs nothing, and rules out most candidates before they reach a GPU.
    if (!target.killed_at.empty() &&
        !has_finding(run_scenario(candidate, "model", lab), kNoStaleRead, target.kept))
      return false;
    try {
      return runtime == "model" ||
             has_finding(run_scenario(candidate, runtime, lab), target.invariant, target.kept);
    } catch (const InputError&) {
      return false;
    }
  };
  make_directory(folder);
  save(scenario);
  reduce_scenario(scenario, still_fails, save);

  // Read back, so that the report's lines are those of the file beside it.
  result.after = parse_scenario(read_file(path), path, lab.workspace().store());
  result.report = check_scenario(result.after, lab);
  write_file(folder / "case.yaml",
             fmt::format("version: 1\nscenario: scenario.yaml\nsettings:\n  runtime: "
                         "{}\n{}expect:\n  - outcome: breach\n    signature: {}\n",
                         runtime, runtime == "model" ? "" : "needs:\n  gpu: true\n",
                         result.report.signature()));
  result.verified =
      !find_program(lab.python()).empty() && confirm_scenario_script(folder, runtime, lab);
  write_file(folder / "report.md", scenario_report(result, read_file(folder / "repro.py")));
  return result;
}

}  // namespace fxr
