#pragma once

#include "harness/formats/loaded.hpp"

namespace fxr {

/// Reads the graphs in a file, a folder, or standard input (`-`), whatever their format. Executes
/// nothing. The result has at least one entry, and each is valid. Throws InputError.
Loaded read_input(const std::string& path, const ReadOptions& options);

}  // namespace fxr
