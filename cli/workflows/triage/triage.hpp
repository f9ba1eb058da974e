#pragma once

#include "cli/workflows/suite/shards.hpp"
#include "cli/workflows/triage/log.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

struct TriageOptions {
  MinifyInput input;
  fs::path folder;
  Flags flags;
  bool resume = false;
  Sharding sharding{};
  std::vector<fs::path> merged{};  ///< if there are any, nothing is run
};

/// `minify --all`. It writes the reports, even if it is interrupted.
Triage triage(const TriageOptions& options, Installation& installation);

}  // namespace fxr
