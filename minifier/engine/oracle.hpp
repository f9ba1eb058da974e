#pragma once

#include "harness/verdict/run_in_order.hpp"
#include "harness/verdict/target.hpp"
#include "minifier/engine/flakiness.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// Decides which candidates still fail in the same way.
template <typename T>
class Oracle {
 public:
  struct Hit {
    std::size_t index;
    Failing<T> failing;
  };

  /// `timeout` limits each trial; 0 leaves that to the runner.
  Oracle(Runner<T>& runner, Target target, double timeout)
      : runner_(runner), target_(std::move(target)), timeout_(timeout) {}

  /// The first proposal at or after `from` that hits the target.
  std::optional<Hit> first_hit(const Proposals<T>& proposals, std::size_t from) {
    std::map<std::size_t, Tally> tallies;
    const auto start = [&](std::size_t item) -> std::optional<Ticket> {
      auto candidate = proposals[from + item].make();
      if (!candidate || !admit(*candidate)) return std::nullopt;
      const Tally& tally = tallies[item] = {.tried = {std::move(*candidate), {}}};
      return runner_.start(tally.tried.candidate, trial_options(0));
    };
    const auto settles = [&](std::size_t item, const Verdict& /*last*/) {
      if (is_hit(tallies.at(item))) return true;
      const Tally missed = std::move(tallies.extract(item).mapped());
      if (missed.hits == 0) on_miss(proposals[from + item], missed.tried);
      return false;
    };
    const auto after_trial = [&](std::size_t item, const Verdict& verdict) {
      return count(tallies.at(item), verdict);
    };
    const auto hit = run_in_order(runner_, {proposals.size() - std::min(from, proposals.size()),
                                            start, settles, after_trial});
    if (!hit) return std::nullopt;
    return Hit{from + *hit, std::move(tallies.at(*hit).tried)};
  }

  /// Runs `candidate` `runs` times, on top of the trials that first_hit() gave it.
  Rate measure(const T& candidate, int runs) {
    Rate rate;
    const auto add = [&](std::size_t /*run*/, const Verdict& verdict) {
      rate.failures += target_.hit_by(verdict) ? 1 : 0;
      ++rate.runs;
      return false;
    };
    run_in_order(runner_, {static_cast<std::size_t>(runs), measuring(candidate), add});
    return rate;
  }

  /// Whether each of the first `runs` of measure() fails. It stops at one that does not.
  bool always_fails(const T& candidate, int runs) {
    const auto passes = [&](std::size_t /*run*/, const Verdict& verdict) {
      return !target_.hit_by(verdict);
    };
    return !run_in_order(runner_, {static_cast<std::size_t>(runs), measuring(candidate), passes});
  }

  /// From now on a candidate gets enough trials to fail twice, if it fails at this rate.
  void expect_rate(Rate rate) { attempts_ = attempts_for(rate); }
  [[nodiscard]] bool flaky() const { return attempts_ > 1; }

  double loop_limit = 0;  ///< as in TrialOptions
  /// Whether a candidate is worth a trial at all. Also the place to stop: it may throw.
  std::function<bool(const T&)> admit = [](const T&) { return true; };
  /// Told of each candidate that is turned down, in order.
  std::function<void(const Proposal<T>&, const Failing<T>&)> on_miss = [](auto&&...) {};

 private:
  /// The attempts of measure() are numbered from here, so that they are apart from the search's.
  static constexpr int kFirstMeasuringAttempt = 1000;

  /// A candidate, and how its trials have gone.
  struct Tally {
    Failing<T> tried{};
    int attempts = 0;
    int hits = 0;
  };

  [[nodiscard]] TrialOptions trial_options(int attempt) const {
    return {.stop_after = target_.last_phase(),
            .attempt = attempt,
            .timeout = timeout_,
            .loop_limit = loop_limit};
  }

  std::function<Ticket(std::size_t)> measuring(const T& candidate) {
    return [this, &candidate](std::size_t run) {
      return runner_.start(candidate,
                           trial_options(kFirstMeasuringAttempt + static_cast<int>(run)));
    };
  }

  /// A flaky candidate must fail twice, or one that fails only by a rare chance would be taken.
  [[nodiscard]] bool is_hit(const Tally& tally) const { return tally.hits >= (flaky() ? 2 : 1); }

  AfterTrial count(Tally& tally, const Verdict& verdict) {
    const bool hit = target_.hit_by(verdict);
    const bool hopeless = verdict.outcome == Outcome::Invalid ||
                          verdict.outcome == Outcome::Unsupported ||
                          (!hit && verdict.outcome == Outcome::Timeout);
    if (hit || tally.hits == 0) tally.tried.verdict = verdict;
    tally.hits += hit ? 1 : 0;
    if (is_hit(tally)) return {.may_settle = true};
    if (hopeless || ++tally.attempts >= attempts_ * (tally.hits + 1)) return {};
    return {.another = runner_.start(tally.tried.candidate, trial_options(tally.attempts))};
  }

  Runner<T>& runner_;
  Target target_;
  double timeout_;
  int attempts_ = 1;
};

}  // namespace fxr
