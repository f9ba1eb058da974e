#include "minifier/steps/facts.hpp"

#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/steps/symptom.hpp"

namespace fxr {
namespace {

constexpr double kShortSeconds = 120;

plan::RunEnd end_of_run(const ProgramRun& run) {
  using enum plan::RunEnd;
  const Verdict& verdict = run.verdict;
  // A test may have failed before the user lost patience.
  const bool failed_earlier = is_from_compiler(verdict) && !hides_its_cause(verdict) &&
                              verdict.exception != "KeyboardInterrupt";
  if (run.interrupted && !failed_earlier) return Interrupted;
  if (verdict.outcome == Outcome::Unsupported || !why_unseen(run).empty()) return CannotRun;
  if (!verdict.failed()) return Well;
  if (is_stale_read(verdict)) return StaleRead;
  if (is_from_compiler(verdict)) return CompilerError;
  if (is_check(verdict)) return hides_its_cause(verdict) ? HiddenError : Check;
  return verdict.is_memory_fault() ? MemoryFault : Fatal;
}

}  // namespace

plan::ProgramFacts facts_of(const Observed& real, const MinifyInput& input, const Filter& filter) {
  plan::ProgramFacts facts{.end = end_of_run(real.run),
                           .matches = filter.accepts(real.run.verdict),
                           .compiled = real.run.compiled,
                           .is_short = real.run.seconds() < kShortSeconds && !real.run.is_record,
                           .is_test = !real.run.test.empty(),
                           .has_graphs = !real.graphs.entries.empty(),
                           .lost_graphs = !real.graphs.warnings.empty()};
  facts.has_symptom = wanted_occurrence(real, input.symptom, filter) != nullptr;
  const auto& calls = real.failed_calls;
  facts.failed_call = !calls.empty();
  facts.call_is_end = facts.failed_call && calls[0].is_end;
  facts.has_snapshot =
      std::ranges::any_of(calls, [](const FailedCall& call) { return !call.snapshots.empty(); });
  for (const Entry& entry : real.graphs.entries) {
    facts.graph_in_use |= entry.suspect;
    facts.raised_failure |= std::ranges::any_of(calls, [&](const FailedCall& call) {
      return call.verdict.outcome != Outcome::Exception || is_cuda_fault(call.verdict) ||
             entry.raised == call.verdict.exception;
    });
    facts.lost_call |= entry.lost_call > 0;
    facts.called_again |= entry.called_again;
    facts.gave_nan |= entry.gave_nan;
    facts.kept_nan |= entry.nan.has_value();
    facts.compared |= entry.compared;
    facts.seen_wrong |= entry.wrong.has_value();
    facts.cuda_graphs |= entry.runnable.context.asks_for_cuda_graphs();
    facts.replays |= entry.runnable.replays();
  }
  return facts;
}

plan::Request request_of(const MinifyInput& input, const Task& task) {
  using Accuracy = plan::Request::Accuracy;
  const Settings& settings = task.settings;
  const bool has_test = task.rules.judge != nullptr;
  const Accuracy unasked = settings.accuracy == "off" ? Accuracy::Off : Accuracy::Auto;
  return {.accuracy = settings.compares() || input.is_replay ? Accuracy::On : unasked,
          .filters = !settings.match.empty() || !settings.check_str.empty(),
          .wants_graph = settings.backend != nullptr || has_test || !settings.device.empty() ||
                         settings.after != "auto",
          .wants_symptom = !input.symptom.empty(),
          .has_test = has_test,
          .guard_memory = settings.guard_memory != "off",
          .wants_workaround = !input.is_replay};
}

}  // namespace fxr
