#pragma once

#include <memory>

#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"
#include "minifier/engine/journal.hpp"
#include "minifier/engine/rules.hpp"
#include "minifier/engine/search.hpp"
#include "minifier/engine/test_command.hpp"
#include "minifier/engine/verifier.hpp"

namespace fxr {

template <typename T>
struct ReductionEvents {
  /// The progress has changed, and this is now the candidate to show.
  std::function<void(const Failing<T>&)> save = [](auto&&) {};
  std::function<void(const Failing<T>&)> on_other_failure = [](auto&&) {};
};

/// The search and verify steps for any subject: start(), shrink(), then finish().
template <typename T>
class Reduction {
 public:
  Reduction(Subject<T>& subject, const Rules& rules, Progress& progress, ReductionEvents<T> events)
      : subject_(subject),
        rules_(rules),
        progress_(progress),
        events_(std::move(events)),
        judge_(rules.judge == nullptr
                   ? nullptr
                   : std::make_unique<Forwarding<T>>(by_repro(subject, *rules.judge))),
        journal_(subject, judge_ ? *judge_ : subject.runner(), rules.journal, rules.time_limit),
        verifier_(subject, judge_.get()) {}

  /// For any trial: it asks the test command if there is one, and keeps the journal.
  Runner<T>& runner() { return journal_; }
  void expect_repro(const T& like) { verifier_.expect(like); }

  /// Goes on from `failing`. `flaky` says that it has also been seen to pass.
  void start(Failing<T> failing, bool flaky = false) {
    const Size size = subject_.size(failing.candidate);
    progress_.before = {std::max(size.count, progress_.before.count), size.unit};
    search_ = search_from(std::move(failing), SIZE_MAX);
    if (flaky) search_->assume_flaky();
  }

  void shrink() { search_->run(Stage::Shrink, !rules_.simplify); }

  /// Shrinks another form of the failure, and goes on from that if it ends up the smaller.
  /// It may be `spare` larger.
  bool try_instead(Failing<T> other, std::size_t spare = 0) {
    const std::size_t to_beat = subject_.size(best().candidate).count + spare;
    auto search = search_from(std::move(other), to_beat - 1);
    search->run(Stage::Shrink, !rules_.simplify);
    if (subject_.size(search->best().candidate).count >= to_beat) return false;
    search_ = std::move(search);
    return true;
  }

  /// Whether its repro fails as it does.
  bool confirm(const Failing<T>& failing) {
    make_way_for(failing);
    return verifier_.confirms(failing, search_->rate());
  }

  /// Polishes the result, settles on the simplest form of it whose repro fails, and has that
  /// explained. `explain` begins while the repro runs, and is called again if that lets it down.
  void finish(const std::function<void(const Failing<T>&)>& explain = [](auto&&) {}) {
    const Failing<T> unpolished = best();
    if (rules_.simplify) {
      show(unpolished);
      verify_early();
      search_->run(Stage::Polish);
    }
    const bool complete = rules_.reduce && !rules_.out_of_time();
    if (complete && rules_.simplify) {
      needed_ = subject_.private_parts(best().candidate);
    } else {
      disguise();
    }
    const Failing<T> smallest = best();
    progress_.variants = search_->passing_variants();
    progress_.rate = search_->rate();
    if (may_overlap()) {
      show(smallest);
      Flow explaining([&] { explain(smallest); });
      make_way_for(smallest);
      const bool verified = verifier_.confirms_among_others(smallest);
      progress_.complete = complete;
      if (verified) mark_verified();
      explaining.join();
      if (verified) return;
    }
    settle(smallest, unpolished, complete);
    explain(shown_);
  }

  [[nodiscard]] bool is_flaky() const { return search_->rate().has_value(); }
  /// Where the search is.
  [[nodiscard]] const Failing<T>& best() const { return search_->best(); }
  /// What was last saved. After finish(), the result.
  [[nodiscard]] const Failing<T>& shown() const { return shown_; }

 private:
  /// A repro that runs while the search goes on.
  struct EarlyRun {
    EarlyRun(Failing<T> given, Verifier<T>& verifier)
        : failing(std::move(given)),
          flow([this, &verifier] { verifier.confirms_among_others(failing); }) {}

    Failing<T> failing;
    Flow flow;
  };

  /// A test command runs no more often at once than -j says. A hang, a blow-up or a flaky failure
  /// depends on what else the machine is doing.
  [[nodiscard]] bool may_overlap() const {
    const Outcome outcome = best().verdict.outcome;
    return judge_ == nullptr && journal_.width() > 1 && !is_flaky() &&
           outcome != Outcome::Timeout && outcome != Outcome::Oom;
  }

  void settle(const Failing<T>& smallest, const Failing<T>& unpolished, bool complete) {
    constexpr int kMostStepsBack = 6;
    bool verified = confirm(smallest);
    const bool sound = !verified && confirm(unpolished);
    progress_.complete = complete;
    // A trial shares a warm process's heap, so what fails there may not fail in a fresh one.
    // That does not explain a lost exception, and each step costs a new interpreter.
    const int most_steps = smallest.verdict.outcome == Outcome::Exception ? 0 : kMostStepsBack;
    for (int steps = 0;
         !verified && !sound && steps < most_steps && !rules_.out_of_time() && search_->step_back();
         ++steps)
      verified = confirm(best());
    progress_.variants = verified ? search_->passing_variants() : std::vector<std::string>{};
    show(verified ? best() : (sound ? unpolished : smallest));
    if (!progress_.is_public && (verified || sound)) disguise_again();
    if (verified || sound) mark_verified();
  }

  /// The search has been cut short, but what is posted must still be safe. That gets its own time.
  void disguise() {
    constexpr double kLeastSeconds = 60;
    constexpr double kTrials = 20;
    if (subject_.private_parts(best().candidate).empty()) return;
    disguise_until_ =
        rules_.clock.seconds() + std::max(kLeastSeconds, kTrials * best().verdict.seconds);
    search_->disguise();
    // A user who has asked for no changes gets the repro as it is, and is told what it holds.
    const bool is_unchanged_by_choice = !rules_.reduce || !rules_.simplify;
    if (!is_out_of_time() || is_unchanged_by_choice)
      needed_ = subject_.private_parts(best().candidate);
    disguise_until_.reset();
  }

  /// For an earlier candidate that has been verified in place of the smallest.
  void disguise_again() {
    const Failing<T> verified = shown_;
    search_ = search_from(verified, SIZE_MAX);
    disguise();
    const bool was_finished = needed_ == subject_.private_parts(best().candidate);
    if (confirm(best())) return show(best());
    if (was_finished) needed_ = subject_.private_parts(verified.candidate);
    show(verified);
  }

  [[nodiscard]] bool is_out_of_time() const {
    return disguise_until_ ? rules_.clock.seconds() > *disguise_until_
                           : rules_.out_of_time() || !rules_.reduce;
  }

  /// Candidates over `most_shown` in size are not saved.
  std::unique_ptr<Search<T>> search_from(Failing<T> start, std::size_t most_shown) {
    const auto on_best = [this, most_shown](const Failing<T>& found, std::string_view pass) {
      const Size size = subject_.size(found.candidate);
      if (size.count > most_shown && pass != kStepBack) return;
      if (size.count != progress_.after.count && progress_.after.count > 0)
        say(plural(size.count, size.unit) + " (" + std::string(pass) + ")");
      show(found);
    };
    on_best(start, "another form");
    Oracle<T> oracle(journal_, Target(start.verdict, rules_.filter),
                     rules_.candidate_limit(start.verdict));
    // The whole trial of the original took longer than its eager run.
    oracle.loop_limit = 1 + 2 * start.verdict.seconds;
    auto search = std::make_unique<Search<T>>(
        subject_, std::move(start), std::move(oracle),
        SearchEvents<T>{
            .on_pass = [this](std::string_view pass) { progress_.doing = pass; },
            .on_disguised = [this](double seconds) { progress_.seconds_making_safe += seconds; },
            .on_best = on_best,
            .on_settled =
                [this](Stage stage) {
                  if (stage == Stage::Polish) return verify_likely_result();
                  // A run of the repro takes as long as many trials.
                  if (progress_.after.count <= verified_size_ / 2) verify_early();
                },
            .on_other_failure = events_.on_other_failure,
            .on_candidate = [this] { take_early_result(); },
            .out_of_time = [this] { return is_out_of_time(); }});
    if (search_) search->take_over_from(*search_);
    return search;
  }

  void show(const Failing<T>& failing) {
    shown_ = failing;
    progress_.verdict = failing.verdict;
    progress_.after = subject_.size(failing.candidate);
    progress_.verified = verifier_.has_confirmed(failing.candidate);
    progress_.by_test = judge_ != nullptr;
    const Stopwatch clock;
    progress_.kept = subject_.private_parts(failing.candidate);
    progress_.seconds_making_safe += clock.seconds();
    progress_.is_public = std::ranges::all_of(progress_.kept, [this](const PrivatePart& part) {
      return part.is_slight || std::ranges::count(needed_, part) > 0;
    });
    events_.save(shown_);
  }

  void mark_verified() {
    progress_.verified = true;
    const Size size = progress_.after;
    if (size.count != std::exchange(verified_size_, size.count)) {
      progress_.seconds_to_verified = rules_.clock.seconds();
      say(plural(size.count, size.unit) + ", verified");
    }
    events_.save(shown_);
  }

  /// Gives the user a verified repro while the search goes on, if none is as small.
  void verify_early() {
    // Each run of a hang costs the whole time limit.
    if (progress_.after.count >= verified_size_ || shown_.verdict.outcome == Outcome::Timeout)
      return;
    early_is_due_ = clock_.seconds() < rules_.verifies_early_after;
    if (early_is_due_) return;
    if (!may_overlap()) {
      if (confirm(shown_)) mark_verified();
    } else if (!early_ || subject_.size(early_->failing.candidate).count > progress_.after.count) {
      early_.emplace(shown_, verifier_);
    }
  }

  /// The search will probably end with what it has now, so its last run need not wait for that.
  void verify_likely_result() {
    const auto is_running = [&] {
      return early_ && subject_.key(early_->failing.candidate) == subject_.key(shown_.candidate);
    };
    if (std::isinf(rules_.verifies_early_after) || !may_overlap() || is_running()) return;
    early_is_due_ = false;
    early_.emplace(shown_, verifier_);
  }

  /// Shows what the early run has verified, unless the search has since found something smaller.
  void take_early_result() {
    if (early_is_due_ && may_overlap()) verify_early();
    if (!early_ || !early_->flow.done()) return;
    early_->flow.join();
    const Failing<T> failing = std::move(early_->failing);
    early_.reset();
    if (!verifier_.has_confirmed(failing.candidate) ||
        subject_.size(failing.candidate).count != progress_.after.count)
      return;
    show(failing);
    mark_verified();
  }

  /// Only one repro runs at a time. An early run is waited for if it is of this very one.
  void make_way_for(const Failing<T>& failing) {
    progress_.doing = "verifying";
    early_is_due_ = false;
    if (early_ && subject_.key(early_->failing.candidate) == subject_.key(failing.candidate))
      early_->flow.join();
    early_.reset();
  }

  Subject<T>& subject_;
  const Rules& rules_;
  Progress& progress_;
  ReductionEvents<T> events_;
  std::unique_ptr<Runner<T>> judge_;
  Journal<T> journal_;
  Verifier<T> verifier_;
  std::unique_ptr<Search<T>> search_;
  Failing<T> shown_{};
  std::size_t verified_size_ = SIZE_MAX;
  PrivateParts needed_;  ///< that the passes which disguise have had to leave
  std::optional<double> disguise_until_;
  Stopwatch clock_;
  bool early_is_due_ = false;  ///< an early run has been put off
  std::optional<EarlyRun> early_;
};

}  // namespace fxr
