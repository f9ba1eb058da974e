#pragma once

#include "minifier/steps/real_run.hpp"

namespace fxr {

/// Runs the input's command once, and then takes the steps that the plan chooses.
Result minify_program(const MinifyInput& input, Task& task);

/// Takes the steps that the plan gives for a run which has been made.
Result follow_plan(const MinifyInput& input, const Observed& real, Task& task);

}  // namespace fxr
