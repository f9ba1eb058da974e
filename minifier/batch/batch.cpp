#include "minifier/batch/batch.hpp"

#include <deque>
#include <list>
#include <set>

#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {
namespace {

class Batch {
 public:
  Batch(const std::vector<BatchFailure>& failures, const std::vector<Bug>& known, std::size_t jobs,
        const BatchWork& work)
      : failures_(failures), jobs_(jobs), work_(work), bugs_(known.begin(), known.end()) {
    for (std::size_t at = 0; at < failures.size(); ++at)
      waiting_.push_back({at, kind_of(failures[at].verdict)});
    waiting_.sort([&](const Waiting& a, const Waiting& b) {
      return failures[a.at].cost < failures[b.at].cost;
    });
  }

  void take_turns() {
    while (!waiting_.empty()) {
      const auto next = std::ranges::find_if(
          waiting_, [&](const Waiting& one) { return !leading_.contains(one.kind); });
      if (next == waiting_.end()) {
        pause_briefly();
        continue;
      }
      const Waiting taken = *next;
      waiting_.erase(next);
      const bool leads = seen_.insert(taken.kind).second;
      if (leads) leading_.insert(taken.kind);
      ++busy_;
      FailureResult found = result_for(taken.at);
      --busy_;
      if (leads) leading_.erase(taken.kind);
      if (found.bug) bugs_.push_back(*found.bug);
      work_.on_result(taken.at, found);
    }
  }

 private:
  struct Waiting {
    std::size_t at;
    std::string kind;
  };

  /// Cores that no other failure can use go to this one.
  [[nodiscard]] std::size_t width() const {
    std::set<std::string> first;
    std::size_t others = 0;
    for (const Waiting& one : waiting_) {
      if (!leading_.contains(one.kind) &&
          (seen_.contains(one.kind) || first.insert(one.kind).second))
        ++others;
    }
    return std::max<std::size_t>(1, jobs_ / (busy_ + others));
  }

  const Bug* confirmed_bug(std::size_t at) {
    // More bugs may be found while this one is being confirmed.
    for (std::size_t tried = 0; tried < bugs_.size();) {
      std::vector<const Bug*> candidates;
      for (; tried < bugs_.size(); ++tried) {
        if (may_be(failures_[at].verdict, bugs_[tried])) candidates.push_back(&bugs_[tried]);
      }
      if (const Bug* bug = candidates.empty() ? nullptr : work_.confirm(at, candidates)) return bug;
    }
    return nullptr;
  }

  FailureResult result_for(std::size_t at) try {
    using enum FailureResult::Is;
    const BatchFailure& failure = failures_[at];
    if (const Bug* bug = confirmed_bug(at)) return {failure.name, Confirmed, bug->folder};
    const Result result = work_.reduce(at, width());
    if (!result.reduced) {
      const Outcome outcome = result.progress.verdict.outcome;
      return {.name = failure.name,
              .is = outcome == Outcome::Invalid || outcome == Outcome::Pass ? NotCompilers : Open,
              .reason = result.notes.empty() ? "Nothing failed." : result.notes[0]};
    }
    Bug bug = bug_of(result, failure.verdict, failure.folder);
    const auto twin =
        std::ranges::find_if(bugs_, [&](const Bug& other) { return is_same_bug(other, bug); });
    if (twin != bugs_.end()) return {failure.name, Confirmed, twin->folder};
    return {failure.name, Reduced, failure.folder, "", std::move(bug)};
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& fault) {
    return {.name = failures_[at].name, .reason = fault.what()};
  }

  const std::vector<BatchFailure>& failures_;
  std::size_t jobs_;
  const BatchWork& work_;
  std::deque<Bug> bugs_;
  std::list<Waiting> waiting_;
  std::set<std::string> seen_;     ///< kinds
  std::set<std::string> leading_;  ///< those whose first failure is being worked on
  std::size_t busy_ = 0;
};

std::string safe_name(const std::string& name) {
  constexpr std::size_t kMostLetters = 120;
  std::string safe;
  for (const char c : replace_all(name, "::", ".")) {
    const bool is_safe = is_word(c) || c == '.' || c == '-';
    if (is_safe || !safe.ends_with('_')) safe += is_safe ? c : '_';
  }
  safe.resize(std::min(safe.size(), kMostLetters));
  safe.erase(safe.find_last_not_of("_.") + 1);
  return safe.erase(0, safe.find_first_not_of("_.-"));
}

}  // namespace

void run_batch(const std::vector<BatchFailure>& failures, const std::vector<Bug>& known,
               std::size_t jobs, const BatchWork& work) {
  Batch batch(failures, known, jobs, work);
  run_cooperatively(jobs, [&] { batch.take_turns(); });
}

std::vector<std::string> folder_names(
    const std::vector<std::pair<std::string, std::string>>& named) {
  // Some file systems ignore case.
  std::multiset<std::string> taken{"",           "bundle",       "private",     "earlier-result",
                                   "index.html", "results.json", "triage.jsonl"};
  for (const auto& entry : named) taken.insert(lower(safe_name(entry.first)));
  std::vector<std::string> names;
  for (const auto& [wanted, distinct] : named) {
    const auto name = safe_name(wanted);
    const bool is_free = taken.count(lower(name)) == 1 && !name.starts_with("shard");
    names.push_back(is_free ? name
                            : name + (name.empty() ? "" : "-") + digest(distinct).substr(0, 8));
  }
  return names;
}

}  // namespace fxr
