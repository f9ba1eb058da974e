#pragma once

#include <map>

#include "harness/verdict/signature.hpp"
#include "minifier/engine/flakiness.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// Finds out whether the repros that would be written fail as their trials did.
template <typename T>
class Verifier {
 public:
  /// With a `judge`, such as the user's test command, that decides in place of an interpreter.
  Verifier(Subject<T>& subject, Runner<T>* judge) : subject_(subject), judge_(judge) {}

  /// Gets ready, in the background, for a candidate like this one.
  void expect(const T& like) {
    if (judge_ == nullptr) subject_.expect_repro(like);
  }

  /// With a `rate` the failure is flaky, and gets several runs.
  bool confirms(const Failing<T>& failing, std::optional<Rate> rate) {
    Tally& tally = tallies_[subject_.key(failing.candidate)];
    for (; tally.runs < (rate ? verifying_runs(*rate) : 1) && !tally.failed; ++tally.runs) {
      tally.failed =
          same_failure(failing.verdict, judge_ != nullptr ? judge_->run(failing.candidate)
                                                          : subject_.run_repro(failing));
    }
    return tally.failed;
  }

  /// One run that shares the machine with others. If they may have spoilt it, it does not count.
  bool confirms_among_others(const Failing<T>& failing) {
    Tally& tally = tallies_[subject_.key(failing.candidate)];
    if (tally.runs > 0) return tally.failed;
    const Verdict verdict = subject_.run_repro(failing);
    tally.failed = same_failure(failing.verdict, verdict);
    const auto is_a_matter_of_luck = [](const Verdict& of) {
      return of.outcome == Outcome::Crash || of.outcome == Outcome::Oom ||
             of.outcome == Outcome::Timeout || of.outcome == Outcome::Unsupported;
    };
    if (tally.failed || !(is_a_matter_of_luck(failing.verdict) || is_a_matter_of_luck(verdict)))
      tally.runs = 1;
    return tally.failed;
  }

  /// Runs nothing.
  bool has_confirmed(const T& candidate) {
    if (tallies_.empty()) return false;
    const auto found = tallies_.find(subject_.key(candidate));
    return found != tallies_.end() && found->second.failed;
  }

 private:
  struct Tally {
    int runs = 0;
    bool failed = false;
  };

  Subject<T>& subject_;
  Runner<T>* judge_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace fxr
