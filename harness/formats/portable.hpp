#pragma once

#include <string>

namespace fxr {

/// The source of each function in the worker's portable.py and comparison.py that `script` calls,
/// directly or not, without type annotations. Trials run the same functions, so a script does as
/// its trial did.
std::string portable_functions(const std::string& script);

}  // namespace fxr
