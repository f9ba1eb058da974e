#pragma once

#include "harness/formats/script/source.hpp"

namespace fxr {

/// Cuts text that holds several scripts, or several printed graphs, into one part for each.
std::vector<Lines> separate_scripts(Lines all);

}  // namespace fxr
