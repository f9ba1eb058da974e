#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/graph/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

WantedFailure the_same_failure(const std::vector<FailedCall>& calls, const Loaded& graphs) {
  const auto any = [calls](auto test) {
    return std::ranges::any_of(calls, test, &FailedCall::verdict);
  };
  WantedFailure wanted{
      .guard_all = any(&Verdict::is_memory_fault),
      .explains =
          [any](const Verdict& seen) {
            return any([&](const Verdict& real) { return same_failure(real, seen, Match::Cause); });
          },
      .steady = !any([](const Verdict& real) { return real.outcome != Outcome::Exception; })};
  // A host that goes on may have compiled much else.
  if (wanted.steady && !any(is_cuda_fault))
    wanted.among = [any, &graphs](const Entry& entry) {
      const auto raised = [&](const Entry& one) {
        return any([&](const Verdict& real) { return real.exception == one.raised; });
      };
      return raised(entry) || (entry.parent && raised(graphs.entries[*entry.parent]));
    };
  // Only the program's own level has the calls that CUDA graph trees go by.
  const auto is_called = [](const Entry& entry) {
    return entry.suspect && entry.runnable.context.level == Level::Torch;
  };
  const auto replays = [](const Entry& entry) { return entry.runnable.replays(); };
  if (std::ranges::any_of(graphs.entries, replays) &&
      std::ranges::any_of(graphs.entries, is_called)) {
    wanted.among = is_called;
    wanted.steady = true;
  }
  return wanted;
}

WantedFailure a_wrong_nan() {
  return {.explains = [](const Verdict& seen) { return seen.outcome == Outcome::Mismatch; },
          .among = [](const Entry& entry) { return entry.nan.has_value(); },
          .steady = true};
}

/// Any wrong result could be behind a check of the program's own, and only a cure can tell more.
WantedFailure a_wrong_result(const Verdict& failure, const ConfinedProgram* diagnosed) {
  if (!is_check(failure))
    return {.explains = [](const Verdict& seen) { return seen.outcome != Outcome::Exception; }};
  return {.explains =
              [](const Verdict& seen) {
                return seen.outcome == Outcome::Mismatch || seen.is_memory_fault();
              },
          .cure = diagnosed == nullptr ? std::nullopt : diagnosed->cure(),
          .steady = true};
}

}  // namespace

WantedFailure wanted_by(plan::Step step, const Observed& observed,
                        const ConfinedProgram* diagnosed) {
  const Verdict& failure = observed.run.verdict;
  switch (step) {
    case plan::Step::FailingGraph: return the_same_failure(observed.failed_calls, observed.graphs);
    case plan::Step::NanGraph: return a_wrong_nan();
    case plan::Step::WrongGraph: return a_wrong_result(failure, diagnosed);
    case plan::Step::StrayWrite: return {.only_overruns = true};
    default: return {.guard_all = failure.is_memory_fault()};
  }
}

/// Reduces a graph of the real run.
StepResult reduce_graph(const StepInput& in) {
  Result result =
      minify_graphs(in.real.graphs, wanted_by(in.step, in.real, in.diagnosed()), in.task);
  return in.step == plan::Step::WrongGraph ? of_wrong_graph(std::move(result), in)
                                           : of_reduction(std::move(result));
}

}  // namespace fxr
