#pragma once

#include "cli/workflows/bisect/options.hpp"
#include "cli/workflows/bisect/search.hpp"
#include "cli/workflows/bisect/trial.hpp"

namespace fxr {

struct Bisection {
  Ladder ladder{};
  std::optional<std::size_t> start{};  ///< the first interpreter that showed the failure
  bool flaky = false;                  ///< some version both passed and showed it
};

/// Tries every given interpreter, then as few releases as it can. Throws Unavailable if one cannot
/// be installed.
Bisection bisect(const BisectInput& input, const BisectOptions& options, Workspace& workspace);

}  // namespace fxr
