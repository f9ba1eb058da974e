#pragma once

#include <string>
#include <string_view>

namespace fxr {

/// `2.14.1` for `2.14.1+cu130` or `2.14.1a0`.
std::string release_of(std::string_view version);

/// Whether `version` meets every clause of `range`, as in `>=2.5,<2.9`. A clause compares only as
/// many parts as it has, so `==2.8` and `<=2.8` both hold for 2.8.1. Throws Malformed.
bool in_range(std::string_view version, std::string_view range);

}  // namespace fxr
