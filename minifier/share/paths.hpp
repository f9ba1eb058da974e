#pragma once

#include <string>

namespace fxr {

/// `text` with each absolute path cut down to the part that is not the user's: what lies in an
/// installed package, or else the last name.
std::string without_paths(std::string_view text);

}  // namespace fxr
