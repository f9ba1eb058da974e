#pragma once

#include "minifier/batch/bug.hpp"
#include "minifier/steps/real_run.hpp"

namespace fxr {

/// The first of `bugs` whose witnesses the failure in `part` agrees with, when it is made again
/// from its snapshot. Null if there is none, or if it cannot be made again.
const Bug* confirm(const Observed& part, const std::vector<const Bug*>& bugs, Task& task);

}  // namespace fxr
