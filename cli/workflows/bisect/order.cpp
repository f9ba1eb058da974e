#include "cli/workflows/bisect/order.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/version.hpp"

namespace fxr {
namespace {

Version required_version(std::string_view text) {
  if (auto version = Version::parse(text)) return std::move(*version);
  throw Malformed(fmt::format(R"("{}" is not a version such as 2.9.1)", text));
}

}  // namespace

bool is_version(std::string_view text) {
  const auto allowed = [](char c) { return is_word(c) || c == '.' || c == '+' || c == '-'; };
  return std::ranges::all_of(text, allowed) && Version::parse(text) && is_digit(text[0]);
}

bool is_prerelease(std::string_view version) { return required_version(version).is_prerelease(); }

std::string without_build(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

std::weak_ordering compare_versions(std::string_view a, std::string_view b) {
  return compare_versions(required_version(a), required_version(b));
}

}  // namespace fxr
