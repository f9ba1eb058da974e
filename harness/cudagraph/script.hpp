#pragma once

#include "harness/cudagraph/scenario.hpp"

namespace fxr {

/// The scenario as a program that needs only torch. On a GPU it fails if a read raises or finds
/// other values than were produced.
std::string scenario_script(const Scenario& scenario, const std::string& summary);

}  // namespace fxr
