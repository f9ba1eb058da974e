#pragma once

namespace fxr {

/// How often a candidate fails.
struct Rate {
  int failures = 0;
  int runs = 0;
  [[nodiscard]] double value() const {
    return runs == 0 ? 1 : static_cast<double>(failures) / runs;
  }
};

/// How many trials a candidate needs, so that one which fails as often as this is not missed.
int attempts_for(Rate rate);
/// Whether a result fails so much less often than the start that the search should go back.
bool is_wrong_turn(Rate start, Rate result);
/// How many runs a repro gets to show its failure.
int verifying_runs(Rate rate);

}  // namespace fxr
