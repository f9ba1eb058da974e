#pragma once

#include "harness/cudagraph/runtime.hpp"

namespace fxr {

/// Runs the scenario. If it has a stale read, applies each usual remedy in turn and runs it again.
CheckReport check_scenario(const Scenario& scenario, Installation& installation);

}  // namespace fxr
