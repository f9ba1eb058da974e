#include "minifier/steps/failures.hpp"

#include <fmt/format.h>

#include "harness/base/hash.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/replay.hpp"
#include "minifier/steps/program.hpp"

namespace fxr {

RunFailures::RunFailures(const Observed& whole, const Filter& filter)
    : whole_(whole), filter_(filter), graphs_(graphs_by_snapshot(whole.bundle)) {
  add_tests();
  add_calls();
  const bool is_explained = !whole.tests.empty() || std::ranges::any_of(all_, [](const auto& one) {
    return one.call && one.call->is_end;
  });
  const Verdict& end = whole.run.verdict;
  // With no other failure, the plan still looks for a NaN or a wrong result.
  if (!is_explained && (all_.empty() || (end.failed() && !whole.run.interrupted)))
    all_.push_back({"the program", "program", whole.run.time.first, whole.run.seconds(), end});
}

void RunFailures::add_tests() {
  for (const FailedTest& test : whole_.tests) {
    const double seconds = static_cast<double>(test.ended.value_or(test.began) - test.began) / 1e9;
    if (filter_.accepts(test.verdict))
      all_.push_back({test.name, test.short_name, test.began, seconds, test.verdict, &test});
  }
}

void RunFailures::add_calls() {
  const auto add = [this](const FailedCall& call, const Snapshot* snapshot) {
    const Frame* caller = snapshot == nullptr ? nullptr : users_frame(snapshot->stack);
    const std::string id = snapshot == nullptr ? call.process : snapshot->id;
    const auto place =
        caller == nullptr ? "" : fmt::format(" at {}:{}", caller->file, caller->line);
    all_.push_back({.name = fmt::format("call {}{}", id, place),
                    .short_name = "call-" + digest(call.verdict.signature).substr(0, 8),
                    .time = snapshot == nullptr ? 0 : snapshot->time,
                    .verdict = call.verdict,
                    .call = call});
  };
  std::set<std::string> taken;
  for (const FailedCall& call : whole_.failed_calls) {
    // What ends a test's process is a failure of that test.
    const bool is_a_tests = std::ranges::any_of(whole_.tests, [&](const FailedTest& test) {
      return call.is_end || test.process == call.process;
    });
    if (is_a_tests || (!call.is_end && call.verdict.outcome == Outcome::Exception)) continue;
    const std::string id = call.snapshots.empty() ? "" : call.snapshots[0];
    add(call, find_snapshot(whole_.snapshots, *taken.insert(id).first));
  }
  for (const Snapshot& snapshot : whole_.snapshots) {
    const auto& error = snapshot.error;
    if (error && error->test.empty() && (error->from_compiler || error->uncaught) &&
        filter_.accepts(error->verdict) && !taken.contains(snapshot.id))
      add({error->verdict, snapshot.process, with_inner_calls(snapshot.id, whole_.snapshots),
           error->in_backward},
          &snapshot);
  }
}

void RunFailures::narrow_to_test(const FailedTest& test, Observed& part,
                                 Workspace& workspace) const {
  const auto is_within = [&](const Snapshot& one) {
    return one.process == test.process && one.time >= test.began &&
           one.time <= test.ended.value_or(INT64_MAX);
  };
  std::ranges::copy_if(whole_.snapshots, std::back_inserter(part.snapshots), is_within);
  ProgramRun host = whole_.run;
  host.cwd = test.cwd;
  const Snapshot* start = find_snapshot(part.snapshots, test.snapshot);
  if (start != nullptr && start->damage.empty()) {
    const Replay replay{*start};
    const auto program = program_of(replay, SourceTree(part.snapshots, workspace));
    part.run = as_a_run(program, replay, host, test.verdict, workspace);
  } else {
    part.run = {.verdict = test.verdict, .cwd = host.cwd, .env = host.env};
  }
  part.run.test = test.name;
  part.run.process = test.process;
  part.run.cuda = std::ranges::any_of(part.snapshots, &Snapshot::cuda);
  // Only its length matters, and no file is as old as this.
  part.run.time = {test.began - test.ended.value_or(test.began) - 1, -1};
  part.failed_calls =
      failed_calls(part.run, part.snapshots,
                   test.ended ? std::vector<Activity>{} : read_activity(whole_.bundle), filter_);
  part.run.processes = host.processes;
  // The test's own snapshot is the program, and so need not be tried as a call too.
  for (FailedCall& call : part.failed_calls) {
    std::erase_if(call.snapshots, [&](const std::string& id) {
      return find_snapshot(part.snapshots, id)->is_test;
    });
  }
}

Observed RunFailures::narrowed(const RunFailure& failure, Installation& installation) const {
  Observed part{.run = whole_.run, .bundle = whole_.bundle};
  std::set<std::string> graphs;
  const auto take_graphs = [&](const Snapshot& snapshot) {
    const auto [first, last] = graphs_.equal_range(snapshot.id);
    for (auto at = first; at != last; ++at) graphs.insert(at->second);
  };
  if (failure.test != nullptr) {
    narrow_to_test(*failure.test, part, installation.workspace());
    std::ranges::for_each(part.snapshots, take_graphs);
  } else if (part.snapshots = whole_.snapshots; failure.call) {
    part.failed_calls = {*failure.call};
    if (!failure.call->is_end) part.run.verdict = {};
    const auto& ids = failure.call->snapshots;
    const Snapshot* call = ids.empty() ? nullptr : find_snapshot(part.snapshots, ids[0]);
    for (const Snapshot& one : part.snapshots) {
      const bool is_its = call == nullptr || one.number == call->number ||
                          std::ranges::count(call->earlier, one.id) > 0;
      if (one.process == failure.call->process && is_its) take_graphs(one);
    }
  } else {
    for (const auto& entry : graphs_) graphs.insert(entry.second);
  }
  read_bundle(part.bundle, {.store = installation.store(), .allow_code = true}, part.graphs,
              &graphs);
  return part;
}

Result RunFailures::minify(const RunFailure& failure, MinifyInput input, Task& task) const {
  const Observed part = narrowed(failure, task.installation);
  if (failure.test != nullptr) {
    input.command = part.run.argv;
    if (!input.command.empty()) input.command[0] = task.installation.python();
    input.cwd = part.run.cwd;
  }
  return follow_plan(input, part, task);
}

}  // namespace fxr
