#pragma once

#include "minifier/symptoms/trials.hpp"

namespace fxr {

/// Names the symptom's cause, and looks for one patch that removes all the occurrences that it can,
/// of any symptom. Gives what there is to add to the result.
Result find_fixes(const FixInput& input, Task& task);

}  // namespace fxr
