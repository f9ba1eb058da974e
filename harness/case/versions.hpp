#pragma once

#include <string>
#include <string_view>

namespace fxr {

/// `2.14.1` for `2.14.1+cu130`, and `2.15.0a0` for `2.15.0a0+git5c48869`.
std::string release_of(std::string_view version);

/// Whether `version` meets every clause of `range`, as in `>=2.5,<2.9`, by PEP 440 with
/// pre-releases taken in. A bound of just one or two numbers stands for a whole series, so `==2.8`
/// and `<=2.8` both hold for 2.8.1. Throws Malformed.
bool in_range(std::string_view version, std::string_view range);

}  // namespace fxr
