#pragma once

#include "minifier/report/task.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

/// Runs the input's command, and reduces the failure that ends it: as a graph if one shows the same
/// failure, and otherwise as source.
void minify_program(const MinifyInput& input, Task& task);

}  // namespace fxr
