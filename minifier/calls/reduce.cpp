#include "minifier/calls/reduce.hpp"

#include <fmt/format.h>

#include "harness/cudagraph/remedies.hpp"
#include "minifier/calls/subject.hpp"

namespace fxr {
namespace {

void describe_scenario(const Scenario& before, const Scenario& after, const CheckReport& report,
                       Result& result) {
  const bool breached = !report.findings.empty();
  result.findings = render_text(report);
  result.fields = encode(report);
  result.fields.update({{"outcome", breached ? "mismatch" : "pass"},
                        {"phase", "run"},
                        {"signature", report.signature()},
                        {"ops_before", count_ops(before)},
                        {"ops_after", count_ops(after)},
                        {"steps_before", before.size()},
                        {"steps_after", after.size()}});
  result.as_case = {.kind = Case::Kind::Scenario,
                    .file = kScenarioName,
                    .settings = {{"runtime", report.runtime}},
                    .needs_gpu = report.runtime != "model"};
  if (breached) result.as_case.expect = {.outcome = "breach", .signatures = {report.signature()}};
}

std::string confirmation(const std::string& runtime) {
  return runtime == "model" ? "In a fresh interpreter the lifetime model found the stale read in "
                              "the script. It has not run on a GPU."
                            : "The script failed on the GPU in a fresh interpreter.";
}

}  // namespace

Result minify_scenario(const Scenario& scenario, Task& task) {
  Installation& installation = task.installation;
  Result& result = task.draft;
  const auto runtime = choose_runtime(installation);
  CheckReport report = run_scenario(scenario, runtime, installation);
  const auto torch =
      runtime == "model" ? "" : installation.facts(any_gpu_graph()).value("torch", "");
  task.open_journal("runtime " + runtime + (torch.empty() ? "" : ", torch " + torch));

  FindingSubject subject(runtime, task.rules.filter, installation);
  const auto events = task.saving<Scenario>(subject, [&](const Failing<Scenario>& best) {
    describe_scenario(scenario, best.candidate, report, result);
  });
  Reduction<Scenario> reduction(subject, task.rules, result.progress, events);
  Verdict first;
  if (task.rules.judge != nullptr) {
    first = reduction.runner().run(scenario);
  } else if (const auto& finding = subject.runner().look_for_one_of(report)) {
    first = verdict_on(*finding);
    result.confirmation = confirmation(runtime);
  } else {
    result.notes.emplace_back(report.findings.empty()
                                  ? "The scenario has no finding."
                                  : "No finding matches --match or --check-str.");
  }
  result.subject = "calls";
  describe_scenario(scenario, scenario, report, result);
  if (!first.failed()) return task.take_draft();
  reduction.start({scenario, first});
  reduction.shrink();
  reduction.finish();
  // Read back, so that the report's lines are those of the file beside it.
  const auto file = task.folder.path() / result.place() / kScenarioName;
  report = check_scenario(read_scenario(file, installation.store()), installation);
  events.save(reduction.shown());
  return task.take_draft();
}

Result minify_calls(const Scenario& scenario, ScriptJudge& judge, Task& task,
                    const std::function<void()>& explain) {
  Result& result =
      task.draft = {.subject = "calls", .facts = task.installation.facts(any_gpu_graph())};
  task.open_journal("torch " + result.facts.value("torch", ""));
  ReplaySubject subject(judge);
  if (!subject.is_valid(scenario)) return task.take_draft();
  const auto events = task.saving<Scenario>(subject, [&](const Failing<Scenario>& best) {
    result.fields = {{"ops_before", count_ops(scenario)},
                     {"ops_after", count_ops(best.candidate)},
                     {"steps_before", scenario.size()},
                     {"steps_after", best.candidate.size()}};
    result.as_case = task.case_for_result(Case::Kind::Program, task.rules.hang_limit);
    result.as_case.needs_gpu = has_gpu_driver();
    if (!subject.printed_signature.empty())
      result.as_case.expect.signatures = {subject.printed_signature};
  });
  Reduction<Scenario> reduction(subject, task.rules, result.progress, events);
  Oracle<Scenario> oracle(reduction.runner(), Target(judge.failure, task.rules.filter), 0);
  const auto under = [](Scenario calls, const Backend& backend) -> Proposal<Scenario> {
    calls.backend = &backend;
    return {.make = [calls = std::move(calls)] { return calls; }};
  };
  // The trees alone build no kernel, so the search is quicker under them.
  Verdict missed;
  oracle.on_miss = [&](const auto& /*proposal*/, const Failing<Scenario>& tried) {
    missed = tried.verdict;
  };
  auto first =
      oracle.first_hit({under(scenario, trees_backend()), under(scenario, *scenario.backend)}, 0);
  if (!first) {
    const auto gave = missed.failed() ? missed.signature : missed.message;
    say("the program's calls alone do not fail as it did" + (gave.empty() ? "" : ": " + gave));
    return task.take_draft();
  }
  result.stage = first->failing.candidate.backend->stage;
  say(fmt::format("{}: {}", plural(scenario.size(), "step"), first->failing.verdict.summary()));
  reduction.start(std::move(first->failing));
  reduction.shrink();
  if (auto own = oracle.first_hit({under(reduction.best().candidate, *scenario.backend)}, 0))
    reduction.start(std::move(own->failing));
  reduction.finish([&](const Failing<Scenario>& /*found*/) { explain(); });
  return task.take_draft();
}

}  // namespace fxr
