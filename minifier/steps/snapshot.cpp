#include "minifier/source/blame.hpp"
#include "minifier/source/diagnose.hpp"
#include "minifier/source/replay.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// A server may have had many errors, most of them its clients'.
constexpr std::size_t kMostFailures = 8;

StepResult diagnose(const Replay& replay, const FailedCall& call, const SourceTree& tree,
                    const StepInput& in) {
  auto program =
      std::make_shared<ConfinedProgram>(as_a_run(program_of(replay, tree), replay, in.real.run,
                                                 call.verdict, in.task.installation.workspace()),
                                        in.facts.cuda_graphs, in.task);
  program->is_replay = true;
  if (auto own = find_own_error(*program)) {
    for (Frame& frame : own->verdict.frames) frame.file = tree.as_in_host(frame.file);
    return {plan::OwnError{own->reason}, {.progress = {.verdict = own->verdict}}};
  }
  find_stage_and_cure(*program);
  program->guilty_line = tree.as_in_host(program->guilty_line);
  return {plan::Diagnosed{program->stage}, {.snapshot = replay.call.id}, program};
}

/// Takes the first of the ways to make the call in which it fails as it did in the program.
StepResult diagnose(const FailedCall& call, const SourceTree& tree, const StepInput& in) {
  const Snapshot* first =
      call.snapshots.empty() ? nullptr : find_snapshot(in.real.snapshots, call.snapshots[0]);
  std::string cause = first == nullptr ? "it was not saved" : first->damage;
  for (const Replay& replay : replays_of(call.snapshots, call.in_backward, in.real.snapshots)) {
    try {
      return diagnose(replay, call, tree, in);
    } catch (const Unavailable& fault) {
      if (cause.empty()) cause = tree.as_in_host(fault.what());
    }
  }
  return {plan::CannotRun{cause}};
}

}  // namespace

/// Makes the calls that have failed again, confined, until one has a failure of the compiler's.
StepResult diagnose_snapshot(const StepInput& in) {
  const SourceTree tree(in.real.snapshots, in.task.installation.workspace());
  std::optional<StepResult> first;
  for (const FailedCall& call : std::span(in.real.failed_calls)
                                    .first(std::min(in.real.failed_calls.size(), kMostFailures))) {
    StepResult found = diagnose(call, tree, in);
    if (found.diagnosed) return found;
    // The program's own errors clear the compiler only if no other failure is left open.
    const bool is_open = std::holds_alternative<plan::CannotRun>(found.end);
    if (!first ||
        (is_open && !in.facts.call_is_end && std::holds_alternative<plan::OwnError>(first->end)))
      first = std::move(found);
  }
  return std::move(first).value();
}

}  // namespace fxr
