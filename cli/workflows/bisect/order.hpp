#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace fxr {

/// Whether `text` is a version of PEP 440 that starts with a digit, such as
/// `2.9.0.dev20250801+cpu`.
bool is_version(std::string_view text);
/// Whether it is a nightly, an alpha, a beta or a release candidate.
bool is_prerelease(std::string_view version);
/// `2.9.0rc1` for `2.9.0rc1+cpu`.
std::string without_build(std::string_view version);

/// The order of PEP 440, but builds of one version, such as `+cpu` and `+cu128`, are equivalent.
/// Throws Malformed for what is not a version.
std::weak_ordering compare_versions(std::string_view a, std::string_view b);

}  // namespace fxr
