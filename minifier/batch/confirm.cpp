#include "minifier/batch/confirm.hpp"

#include "harness/verdict/signature.hpp"
#include "minifier/source/program.hpp"
#include "minifier/source/replay.hpp"

namespace fxr {
namespace {

/// A call is quicker to make again than its whole test.
std::vector<ProgramRun> ways_to_fail(const Observed& part, Workspace& workspace) {
  std::vector<ProgramRun> ways;
  if (!part.failed_calls.empty() && (part.run.test.empty() || part.failed_calls[0].is_end)) {
    const FailedCall& call = part.failed_calls[0];
    const SourceTree tree(part.snapshots, workspace);
    for (const Replay& replay : replays_of(call.snapshots, call.in_backward, part.snapshots))
      ways.push_back(as_a_run(program_of(replay, tree), replay, part.run, call.verdict, workspace));
  }
  if (!part.run.test.empty() && !part.run.argv.empty()) ways.push_back(part.run);
  return ways;
}

const Bug* first_that_agrees(ConfinedProgram& program, const Verdict& failure,
                             const std::vector<Part>& used, const std::vector<const Bug*>& bugs) {
  std::map<std::string, Verdict> known;
  const auto agrees = [&](const Witness& witness) {
    const Cure& cure = witness.cure;
    if (!known.contains(cure.name)) known[cure.name] = program.run(request_with(cure));
    return witness.passes ? known[cure.name].outcome == Outcome::Pass
                          : same_failure(failure, known[cure.name]);
  };
  const auto found = std::ranges::find_if(bugs, [&](const Bug* bug) {
    return (!bug->part || std::ranges::count(used, bug->part->name, &Part::name) > 0) &&
           std::ranges::all_of(witnesses_of(*bug), agrees);
  });
  const bool needs_compiler =
      found != bugs.end() &&
      program.run({.backend = SourceRequest::kUncompiled}).outcome == Outcome::Pass;
  return needs_compiler ? *found : nullptr;
}

}  // namespace

const Bug* confirm(const Observed& part, const std::vector<const Bug*>& bugs, Task& task) try {
  Workspace& workspace = task.installation.workspace();
  for (ProgramRun& way : ways_to_fail(part, workspace)) {
    ConfinedProgram program(std::move(way), false, task);
    const auto notes = workspace.new_folder("notes");
    const Verdict failure = program.run({.env = {{"FXREDUCE_NOTES", notes}}});
    const auto used = parts_used(notes);
    fs::remove_all(notes);
    if (same_failure(program.real.verdict, failure, Match::Cause))
      return first_that_agrees(program, failure, used, bugs);
  }
  return nullptr;
} catch (const Unavailable&) {
  return nullptr;
}

}  // namespace fxr
