#pragma once

#include "minifier/result.hpp"

namespace fxr {

/// Adds the stage at fault to `result`. Within `seconds` it also asks PyTorch's compiler bisector
/// for the Inductor pass or lowering, and tries the program without vector kernels.
void explain_result(Result& result, const Filter& filter, Runner& runner, double seconds);

}  // namespace fxr
