#pragma once

#include <set>

#include "minifier/pass.hpp"
#include "minifier/target.hpp"

namespace fxr {

/// How often a program fails.
struct Rate {
  int failures = 0;
  int runs = 0;
  [[nodiscard]] double value() const {
    return runs == 0 ? 1 : static_cast<double>(failures) / runs;
  }
};

/// Decides which candidates still fail in the same way.
class Oracle {
 public:
  struct Hit {
    std::size_t index;
    Program program;
    Verdict verdict;
  };

  Oracle(Runner& runner, Target target, double timeout)
      : runner_(runner), target_(std::move(target)), timeout_(timeout) {}

  /// The first proposal at or after `from` that hits the target. Later ones run ahead of their
  /// turn, but are judged in order, so the number of jobs does not change the answer.
  std::optional<Hit> first_hit(const Proposals& proposals, std::size_t from);

  /// Runs `program` `runs` times, on top of the trials that first_hit() gave it.
  Rate measure(const Program& program, int runs);
  /// From now on a candidate gets enough trials to fail twice, if it fails at this rate.
  void expect_rate(double rate);
  [[nodiscard]] bool flaky() const { return attempts_ > 1; }

  /// Whether a candidate is worth a trial at all. Also the place to stop: it may throw.
  std::function<bool(const Program&)> admit = [](const Program&) { return true; };
  /// Told of each candidate that is turned down, in order.
  std::function<void(const Proposal&, const Program&, const Verdict&)> on_miss = [](auto&&...) {};

 private:
  struct Slot;
  class Slots;

  [[nodiscard]] TrialOptions trial_options(int attempt) const;
  void judge(Slot& slot, Verdict verdict);

  Runner& runner_;
  Target target_;
  double timeout_;
  int attempts_ = 1;
};

}  // namespace fxr
