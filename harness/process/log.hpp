#pragma once

#include "harness/base/files.hpp"

/// The file that a child appends its output to.
namespace fxr {

/// Gives back the disk space of its middle, once it is large. Writers lose nothing meanwhile.
void bound_log(const fs::path& log);

/// Its head and its tail, or "" if it is missing.
std::string read_log(const fs::path& log);

}  // namespace fxr
