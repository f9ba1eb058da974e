#pragma once

#include "harness/formats/loaded.hpp"
#include "minifier/report/result.hpp"

namespace fxr {

/// If eager gave the program's first NaN too, and no call had gone wrong before it, says so.
void note_own_nan(const Loaded& graphs, Result& result);

}  // namespace fxr
