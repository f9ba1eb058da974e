#include "harness/trial/failed_calls.hpp"

#include <boost/range/adaptor/reversed.hpp>

#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

class Finder {
 public:
  Finder(const ProgramRun& run, const Snapshots& snapshots, const std::vector<Activity>& activity)
      : run_(run), snapshots_(snapshots), activity_(activity) {}

  std::vector<FailedCall> find(const Filter& filter) {
    if (has_failed() && !is_check(run_.verdict)) add_end();
    // The first rank to fail takes the others with it. But a record may hold earlier runs too.
    std::vector<const Snapshot*> raised;
    for (const Snapshot& snapshot : snapshots_) {
      if (snapshot.error) raised.push_back(&snapshot);
    }
    std::ranges::stable_sort(raised, {}, [&](const Snapshot* snapshot) {
      return std::pair(!snapshot->error->uncaught,
                       run_.is_record ? -snapshot->error->time : snapshot->error->time);
    });
    for (const Snapshot* snapshot : raised) {
      if (!filter.is_empty() || is_behind_the_end(*snapshot)) add(of_error(*snapshot));
    }
    for (const HostProcess& process : run_.processes) {
      if (process.crash && busy(process.name) != nullptr)
        add(of_death(*process.crash, process.name));
    }
    std::erase_if(found_, [&](const FailedCall& call) {
      return !filter.accepts(call.verdict) || is_stale_read(call.verdict);
    });
    return found_;
  }

 private:
  [[nodiscard]] bool has_failed() const {
    return run_.verdict.failed() && run_.verdict.exception != "KeyboardInterrupt" &&
           (!run_.interrupted || is_from_compiler(run_.verdict));
  }

  [[nodiscard]] const Activity* busy(const std::string& process) const {
    const auto found = std::ranges::find_if(activity_, [&](const Activity& one) {
      return one.is_busy() && (process.empty() || one.process == process);
    });
    return found == activity_.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool is_behind_the_end(const Snapshot& snapshot) const {
    const CallError& error = *snapshot.error;
    if (error.uncaught) return true;
    if (!error.test.empty()) return false;
    if (has_failed() && hides_its_cause(run_.verdict)) return true;
    // A pool tells its caller of a worker's error in words of its own.
    return error.from_compiler &&
           (!has_failed() || (is_check(run_.verdict) && snapshot.process != run_.process));
  }

  [[nodiscard]] FailedCall of_error(const Snapshot& snapshot) const {
    return {snapshot.error->verdict, snapshot.process, with_inner_calls(snapshot.id, snapshots_),
            snapshot.error->in_backward};
  }

  /// Nothing was raised in a call, so the last that the process compiled is the best guess.
  [[nodiscard]] FailedCall of_death(const Verdict& verdict, const std::string& process) const {
    FailedCall call{verdict, process};
    const Activity* activity = busy(process);
    std::string id = activity == nullptr ? "" : activity->snapshot;
    for (const Snapshot& snapshot : boost::adaptors::reverse(snapshots_)) {
      if (id.empty() && snapshot.within.empty() && snapshot.process == process) id = snapshot.id;
    }
    if (const Snapshot* snapshot = find_snapshot(snapshots_, id)) {
      call.snapshots = with_inner_calls(id, snapshots_);
      call.in_backward = snapshot->grad && (activity == nullptr || !activity->in_call);
    }
    return call;
  }

  void add_end() {
    const auto ends_so = [&](const Snapshot& snapshot) {
      return snapshot.error && same_failure(run_.verdict, snapshot.error->verdict, Match::Cause);
    };
    const auto raised = std::find_if(snapshots_.rbegin(), snapshots_.rend(), [&](const auto& one) {
      return ends_so(one) && one.process == run_.process;
    });
    const Activity* stuck = busy("");
    const bool hangs = run_.verdict.outcome == Outcome::Timeout;
    FailedCall call =
        raised != snapshots_.rend()
            ? of_error(*raised)
            : of_death(run_.verdict, hangs && stuck != nullptr ? stuck->process : run_.process);
    // A program that hangs outside compiled code is not helped by a call that has returned.
    if (hangs && stuck == nullptr) call.snapshots.clear();
    call.verdict = run_.verdict;
    call.is_end = true;
    found_.push_back(std::move(call));
  }

  void add(FailedCall call) {
    const auto is_like = [&](const FailedCall& other) {
      return same_failure(other.verdict, call.verdict, Match::Cause);
    };
    if (call.verdict.failed() && std::ranges::none_of(found_, is_like))
      found_.push_back(std::move(call));
  }

  const ProgramRun& run_;
  const Snapshots& snapshots_;
  const std::vector<Activity>& activity_;
  std::vector<FailedCall> found_;
};

}  // namespace

std::vector<FailedCall> failed_calls(const ProgramRun& run, const Snapshots& snapshots,
                                     const std::vector<Activity>& activity, const Filter& filter) {
  return Finder(run, snapshots, activity).find(filter);
}

std::vector<std::string> with_inner_calls(const std::string& id, const Snapshots& snapshots) {
  constexpr std::size_t kMost = 3;
  const Snapshot* outer = find_snapshot(snapshots, id);
  if (outer == nullptr) return {};
  std::vector<std::string> ids{id};
  for (const Snapshot& inner : boost::adaptors::reverse(snapshots)) {
    if (ids.size() < kMost && !inner.within.empty() && inner.process == outer->process &&
        inner.number == outer->number)
      ids.push_back(inner.id);
  }
  return ids;
}

}  // namespace fxr
