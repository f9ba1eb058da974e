#pragma once

#include "harness/cudagraph/scenario.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// They remove steps, repeats, graph outputs and graph ops. A proposal may be one that cannot run.
std::vector<Pass<Scenario>> scenario_passes();

}  // namespace fxr
