#pragma once

#include "minifier/report/task.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

/// Runs the input's command once, and then takes the steps that the plan chooses.
Result minify_program(const MinifyInput& input, Task& task);

}  // namespace fxr
