#pragma once

#include "minifier/report/task.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

/// Runs the input's command, saves its graphs to `bundle` in the folder, and minifies the one at
/// fault.
void minify_program(const MinifyInput& input, Task& task);

}  // namespace fxr
