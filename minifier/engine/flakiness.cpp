#include "minifier/engine/flakiness.hpp"

#include <algorithm>
#include <cmath>

namespace fxr {

int attempts_for(Rate rate) {
  constexpr double kChanceOfAMiss = 0.005;
  constexpr int kMostAttempts = 200;
  // The estimate is rough, and too few trials cost more than too many.
  const double seen = std::max(rate.failures, 1) / static_cast<double>(rate.runs);
  const double low = std::max(seen - std::sqrt(seen * (1 - seen) / rate.runs), 0.75 * seen);
  const double needed = std::log(kChanceOfAMiss) / std::log1p(-std::clamp(low, 0.01, 0.95));
  return std::min(static_cast<int>(std::ceil(needed)), kMostAttempts);
}

bool is_wrong_turn(Rate start, Rate result) {
  constexpr double kTimesRarer = 4;
  return result.failures == 0 || result.value() * kTimesRarer < start.value();
}

int verifying_runs(Rate rate) { return static_cast<int>(5 / std::max(rate.value(), 0.1)); }

}  // namespace fxr
