#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fxr {

/// XXH3, so both are the same on every machine and in every release.
std::uint64_t hash64(std::string_view bytes);
/// 128 bits as 32 hex digits.
std::string digest(std::string_view bytes);

}  // namespace fxr
