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

std::string status_line(const Progress& progress, const Rules& rules) {
  const auto sizes = progress.before.count == 0
                         ? ""
                         : fmt::format("{} -> {}, ", progress.before.count,
                                       plural(progress.after.count, progress.after.unit));
  return fmt::format("{}{}, {:.0f} s: {}", sizes, plural(rules.journal.trials(), "trial"),
                     rules.clock.seconds(), progress.doing);
}

}  // namespace fxr
