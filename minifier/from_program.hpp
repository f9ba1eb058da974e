#pragma once

#include "minifier/minify.hpp"

namespace fxr {

/// Runs `command`, saves its graphs to `bundle` in the output folder, and minifies the one at
/// fault.
Result minify_program(const std::vector<std::string>& command, MinifyOptions options, Lab& lab);

}  // namespace fxr
