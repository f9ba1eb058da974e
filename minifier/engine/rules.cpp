#include "minifier/engine/rules.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {

double Rules::candidate_limit(const Verdict& start) const {
  // A candidate is smaller than the input, so one that takes far longer is stuck.
  constexpr double kTimeFactor = 4;
  constexpr double kLeastSeconds = 60;
  if (start.outcome == Outcome::Timeout) return hang_limit;
  return std::min(time_limit, std::max(kLeastSeconds, kTimeFactor * start.seconds));
}

std::string status_line(const Standing& standing, const Rules& rules) {
  const auto sizes = standing.before.count == 0
                         ? ""
                         : fmt::format("{} -> {}, ", standing.before.count,
                                       plural(standing.after.count, standing.after.unit));
  return fmt::format("{}{}, {:.0f} s: {}", sizes, plural(rules.journal.trials(), "trial"),
                     rules.clock.seconds(), standing.doing);
}

}  // namespace fxr
