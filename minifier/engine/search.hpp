#pragma once

#include <map>
#include <set>
#include <utility>

#include "harness/base/progress.hpp"
#include "minifier/engine/oracle.hpp"

namespace fxr {

inline constexpr std::string_view kStepBack = "a step back";

/// What the search tells its owner.
template <typename T>
struct SearchEvents {
  std::function<void(std::string_view pass)> on_pass = [](auto) {};
  std::function<void(double seconds)> on_disguised = [](auto) {
  };  ///< a pass that disguises has run
  std::function<void(const Failing<T>&, std::string_view pass)> on_best = [](auto&&...) {};
  /// Each pass of a stage has had a turn. What follows mostly shows that none can do more.
  std::function<void(Stage)> on_settled = [](auto) {};
  /// A candidate failed, but not as the target does.
  std::function<void(const Failing<T>&)> on_other_failure = [](auto&&...) {};
  /// A candidate is about to be looked at.
  std::function<void()> on_candidate = [] {};
  /// Asked before each candidate. Once it is true, the search ends with what it has.
  std::function<bool()> out_of_time = [] { return false; };
};

/// Applies a subject's passes to a failing candidate until none can simplify it.
template <typename T>
class Search {
 public:
  Search(Subject<T>& subject, Failing<T> start, Oracle<T> oracle, SearchEvents<T> events = {})
      : subject_(subject),
        events_(std::move(events)),
        oracle_(std::move(oracle)),
        best_(std::move(start)) {
    visited_.insert(subject_.key(best_.candidate));
    oracle_.admit = [this](const T& candidate) {
      events_.on_candidate();
      return !events_.out_of_time() && subject_.is_valid(candidate) &&
             !visited_.contains(subject_.key(candidate));
    };
    oracle_.on_miss = [this](const Proposal<T>& proposal, const Failing<T>& tried) {
      if (tried.verdict.outcome == Outcome::Pass && !proposal.variant.empty())
        variants_[proposal.topic] = proposal.variant;
      if (tried.verdict.failed()) events_.on_other_failure(tried);
    };
  }
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// Runs the passes up to and including `stage`. Unless time runs out, the result is 1-minimal.
  /// If more is to follow, a failure that has been steady so far is not measured again.
  void run(Stage stage, bool is_last = true) {
    do {
      run_to_fixpoint(stage);
    } while (!events_.out_of_time() && (((is_last || !seen_steady_) && turns_out_unsteady()) ||
                                        (has_taken_wrong_turn() && step_back())));
  }

  /// Runs only the passes that disguise.
  void disguise() {
    auto chosen = subject_.passes();
    std::erase_if(chosen, [](const Pass<T>& pass) { return !pass.disguises; });
    for (const Pass<T>& pass : chosen) run_pass(pass);
  }

  /// For another form of a failure that `earlier` has searched: what that has measured still holds.
  void take_over_from(const Search& earlier) { seen_steady_ = earlier.seen_steady_; }

  /// Measures the failure rate now, for a candidate that has been seen to pass.
  void assume_flaky() {
    first_rate_ = rate_ = oracle_.measure(best_.candidate, kMeasuringRuns);
    oracle_.expect_rate(*rate_);
  }

  /// Gives up the best candidate for the one before it, and never takes it again.
  bool step_back() {
    if (history_.empty()) return false;
    best_ = std::move(history_.back());
    history_.pop_back();
    variants_.clear();
    subject_.on_change("");
    events_.on_best(best_, kStepBack);
    return true;
  }

  [[nodiscard]] const Failing<T>& best() const { return best_; }
  /// Of the best candidate, if the failure is flaky.
  [[nodiscard]] std::optional<Rate> rate() const { return rate_; }

  /// Nearby variants of the best candidate that pass, as in "at size 64 in place of 66".
  [[nodiscard]] std::vector<std::string> passing_variants() const {
    std::vector<std::string> all;
    all.reserve(variants_.size());
    for (const auto& entry : variants_) all.push_back(entry.second);
    return all;
  }

 private:
  static constexpr int kConfirmingRuns = 4;
  static constexpr int kSteadyRuns = 12;
  static constexpr int kMeasuringRuns = 30;
  /// Earlier candidates are kept to step back to. Those between the start and these are forgotten.
  static constexpr std::size_t kRememberedSteps = 64;

  void run_to_fixpoint(Stage stage) {
    auto chosen = subject_.passes();
    std::erase_if(chosen, [&](const Pass<T>& pass) { return pass.stage > stage; });
    // The earlier passes have had their turn, and need another only once this stage has had its
    // own.
    std::ranges::stable_sort(chosen, std::greater{}, &Pass<T>::stage);
    // The end comes when every pass in a row has had its turn on the same candidate.
    for (std::size_t at = 0, idle = 0; idle < chosen.size() && !events_.out_of_time();) {
      const Pass<T>& pass = chosen[at];
      const bool progress = run_pass(pass);
      idle = progress ? 0 : idle + 1;
      const bool again = progress && pass.then == Then::FirstPass;
      at = again ? 0 : (at + 1) % chosen.size();
      const bool was_last = pass.stage == stage && (at == 0 || chosen[at].stage != stage);
      if (was_last && !again && !oracle_.flaky()) events_.on_settled(stage);
    }
  }

  bool run_pass(const Pass<T>& pass) {
    events_.on_pass(pass.name);
    const Stopwatch clock;
    const bool progress = take_hits_of(pass);
    if (pass.disguises) events_.on_disguised(clock.seconds());
    return progress;
  }

  bool take_hits_of(const Pass<T>& pass) {
    bool progress = false;
    for (std::size_t from = 0;;) {
      auto hit = oracle_.first_hit(pass.propose(best_), from);
      if (!hit) return progress;
      if (!subject_.is_same_bug(hit->failing.candidate) || is_luck(hit->failing)) {
        visited_.insert(subject_.key(hit->failing.candidate));
        from = hit->index;
        continue;
      }
      progress = true;
      from = pass.then == Then::NextProposal ? hit->index : 0;
      accept(std::move(hit->failing), pass);
      if (pass.then == Then::FirstPass) return true;
    }
  }

  void accept(Failing<T> better, const Pass<T>& pass) {
    if (history_.size() > kRememberedSteps) history_.erase(history_.begin() + 1);
    history_.push_back(std::exchange(best_, std::move(better)));
    visited_.insert(subject_.key(best_.candidate));
    variants_.clear();
    subject_.on_change(pass.name);
    events_.on_best(best_, pass.name);
    if (history_.size() == 1 && !seen_steady_) turns_out_unsteady();
  }

  /// Returns whether the search must go on, since the best candidate does not fail every time.
  bool turns_out_unsteady() {
    if (!may_rerun(best_)) return false;
    if (oracle_.always_fails(best_.candidate, kConfirmingRuns)) {
      seen_steady_ = true;
      return false;
    }
    if (seen_steady_ && is_rare(best_) && return_to_steady()) return true;
    while (seen_steady_ && failures_of(best_) == 0 && step_back()) continue;
    assume_flaky();
    return true;
  }

  /// A rare failure makes a poor repro, and each candidate would need many trials.
  bool is_rare(const Failing<T>& failing) {
    return failures_of(failing) == 0 ||
           3 * oracle_.measure(failing.candidate, kMeasuringRuns).failures < 2 * kMeasuringRuns;
  }

  /// Steps back to the latest candidate that fails every time. Returns whether there is one.
  bool return_to_steady() {
    const auto steady = std::find_if(history_.rbegin(), history_.rend(), [this](const auto& one) {
      return oracle_.always_fails(one.candidate, kSteadyRuns);
    });
    if (steady == history_.rend()) return false;
    for (auto steps = steady - history_.rbegin(); steps >= 0; --steps) step_back();
    was_misled_ = true;
    return true;
  }

  /// What has misled the search once would do so again, so from then on each success is rerun.
  bool is_luck(const Failing<T>& found) {
    return was_misled_ && may_rerun(found) && !oracle_.always_fails(found.candidate, kSteadyRuns);
  }

  [[nodiscard]] bool may_rerun(const Failing<T>& failing) const {
    return !oracle_.flaky() && failing.verdict.outcome != Outcome::Timeout &&
           failing.verdict.outcome != Outcome::Oom;
  }

  int failures_of(const Failing<T>& failing) {
    return oracle_.measure(failing.candidate, kConfirmingRuns).failures;
  }

  bool has_taken_wrong_turn() {
    if (!first_rate_) return false;
    rate_ = oracle_.measure(best_.candidate, kMeasuringRuns);
    return is_wrong_turn(*first_rate_, *rate_);
  }

  Subject<T>& subject_;
  SearchEvents<T> events_;
  Oracle<T> oracle_;
  Failing<T> best_;
  std::vector<Failing<T>> history_;
  std::set<std::string> visited_;
  std::map<std::string, std::string> variants_;
  std::optional<Rate> first_rate_;
  std::optional<Rate> rate_;
  bool seen_steady_ = false;
  bool was_misled_ = false;
};

}  // namespace fxr
