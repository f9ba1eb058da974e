#pragma once

#include "harness/cudagraph/scenario.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Reduces the scenario while it has its most telling finding. With none, no repro is written.
void minify_scenario(const Scenario& scenario, Task& task);

}  // namespace fxr
