#include <array>

#include "minifier/steps/step.hpp"

namespace fxr {

const StepRow& row_of(plan::Step step) {
  using enum plan::Step;
  static constexpr auto kRows = std::to_array<StepRow>({
      {AnyGraph, "any graph", reduce_graph},
      {FailingGraph, "failing graph", reduce_graph},
      {NanGraph, "NaN graph", reduce_graph},
      {WrongGraph, "wrong graph", reduce_graph},
      {StrayWrite, "stray write", reduce_graph},
      {Snapshot, "snapshot", diagnose_snapshot},
      {SnapshotSource, "snapshot source", reduce_snapshot},
      {LaterCall, "later call", reduce_later_call, true},
      {CompareCalls, "compare calls", compare_calls, true},
      {Diagnose, "diagnose", diagnose_program, true},
      {Calls, "calls", reduce_calls},
      {Source, "source", reduce_source},
      {WholeCalls, "whole calls", compare_whole_calls, true},
      {Symptom, "symptom", reduce_symptom, true},
      {StaleReads, "stale reads", find_stale_reads, true},
      {NanOrigin, "NaN origin", find_nan_origin},
      {Workaround, "workaround", look_for_workaround},
      {Fixes, "fixes", look_for_fixes},
      {ReportRepro, "report repro", report_repro},
      {ReportOwnError, "report own error", report_own_error},
      {ReportPass, "report pass", report_pass},
      {ReportNoMatch, "report no match", report_no_match},
      {ReportCannotRun, "report cannot run", report_cannot_run},
      {ReportInterrupted, "report interrupted", report_interrupted},
  });
  static_assert(kRows.size() == static_cast<std::size_t>(ReportInterrupted) + 1);
  return *std::ranges::find(kRows, step, &StepRow::step);
}

ConfinedProgram* StepInput::diagnosed() const {
  const auto found = earlier.find(plan::Step::Diagnose);
  return found == earlier.end() ? nullptr : found->second.diagnosed.get();
}

StepResult of_reduction(Result result) {
  const Progress& progress = result.progress;
  plan::StepEnd end = plan::NotReproduced{};
  if (progress.verdict.outcome == Outcome::Unsupported)
    end = plan::CannotRun{progress.verdict.message};
  if (result.reduced)
    end = plan::Reduced{progress.verified, result.lines,
                        result.repro.is_awkward && progress.complete};
  return {std::move(end), std::move(result)};
}

StepResult of_wrong_graph(Result result, const StepInput& in) {
  ConfinedProgram* test = in.real.run.test.empty() ? nullptr : in.diagnosed();
  const auto& part = result.diagnosis.part;
  if (test != nullptr && result.reduced && in.task.settings.explain_budget > 0 &&
      !(part && test->criteria().counts_as_pass(test->run(request_with(cure_for(*part))))))
    return {plan::NotReproduced{}};
  return of_reduction(std::move(result));
}

StepResult of_source(Result result, const StepInput& in) {
  if (in.best.progress.verified) {
    // The graph's ops know the user's lines better than the source does.
    result.origins = in.best.origins;
    if (result.snapshot.empty()) result.snapshot = in.best.snapshot;
  }
  return of_reduction(std::move(result));
}

}  // namespace fxr
