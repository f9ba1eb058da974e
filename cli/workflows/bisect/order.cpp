#include "cli/workflows/bisect/order.hpp"

#include <fmt/format.h>

#include <tuple>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

struct VersionKey {
  enum Stage : std::uint8_t { Nightly, Alpha, Beta, Candidate, Final };

  std::vector<std::int64_t> release;
  Stage stage = Final;
  std::int64_t stage_number = 0;
  std::int64_t post = -1;
  std::int64_t dev = INT64_MAX;

  [[nodiscard]] auto by_weight() const { return std::tie(release, stage, stage_number, post, dev); }
};

std::optional<VersionKey> version_key(std::string_view text) {
  text = text.substr(0, text.find('+'));
  const auto take = [&](std::string_view label) -> std::optional<std::int64_t> {
    if (!text.starts_with(label)) return std::nullopt;
    const auto end = std::min(text.find_first_not_of("0123456789", label.size()), text.size());
    const auto number = to_integer(text.substr(label.size(), end - label.size()));
    if (number) text.remove_prefix(end);
    return number;
  };
  VersionKey key;
  for (auto part = take(""); part; part = take(".")) key.release.push_back(*part);
  if (key.release.empty()) return std::nullopt;
  while (!key.release.empty() && key.release.back() == 0) key.release.pop_back();
  for (const auto& [label, stage] : {std::pair{"a", VersionKey::Alpha},
                                     {"b", VersionKey::Beta},
                                     {"rc", VersionKey::Candidate}}) {
    const auto number = take(label);
    if (!number) continue;
    key.stage = stage;
    key.stage_number = *number;
    break;
  }
  key.post = take(".post").value_or(key.post);
  key.dev = take(".dev").value_or(key.dev);
  if (key.dev != INT64_MAX && key.stage == VersionKey::Final && key.post < 0)
    key.stage = VersionKey::Nightly;
  return text.empty() ? std::optional(key) : std::nullopt;
}

VersionKey required_key(std::string_view text) {
  if (auto key = version_key(text)) return std::move(*key);
  throw Malformed(fmt::format(R"("{}" is not a version such as 2.9.1)", text));
}

}  // namespace

bool is_version(std::string_view text) {
  const auto allowed = [](char c) { return is_word(c) || c == '.' || c == '+' || c == '-'; };
  return std::ranges::all_of(text, allowed) && version_key(text).has_value();
}

bool is_prerelease(std::string_view version) {
  const VersionKey key = required_key(version);
  return key.stage != VersionKey::Final || key.dev != INT64_MAX;
}

std::string without_build(std::string_view version) {
  return std::string(version.substr(0, version.find('+')));
}

std::weak_ordering compare_versions(std::string_view a, std::string_view b) {
  return required_key(a).by_weight() <=> required_key(b).by_weight();
}

}  // namespace fxr
