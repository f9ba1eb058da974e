#include "harness/case/version.hpp"

#include <tuple>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::optional<std::int64_t> take_digits(std::string_view& text, std::string_view after = "") {
  if (!text.starts_with(after)) return std::nullopt;
  const auto end = std::min(text.find_first_not_of("0123456789", after.size()), text.size());
  const auto number = to_integer(text.substr(after.size(), end - after.size()));
  if (number) text.remove_prefix(end);
  return number;
}

std::string_view after_separator(std::string_view text) {
  return text.substr(!text.empty() && contains(".-_", text.substr(0, 1)) ? 1 : 0);
}

/// Takes a part such as `.dev3`. Both its separators and its number may be left out.
std::optional<std::int64_t> take_labelled(std::string_view& text,
                                          std::initializer_list<std::string_view> labels) {
  const auto rest = after_separator(text);
  for (const auto label : labels) {
    if (!rest.starts_with(label)) continue;
    text = after_separator(rest.substr(label.size()));
    return take_digits(text).value_or(0);
  }
  return std::nullopt;
}

auto order_key(const Version& version) {
  auto release = version.release;
  while (!release.empty() && release.back() == 0) release.pop_back();
  // A nightly comes before the alphas of its release.
  const bool nightly = version.dev && version.stage == Version::Stage::Final && !version.post;
  return std::tuple(version.epoch, release, !nightly, version.stage, version.stage_number,
                    version.post.value_or(-1), version.dev.value_or(INT64_MAX));
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  const auto spelled = lower(trim(text));
  text = std::string_view(spelled).substr(spelled.starts_with('v') ? 1 : 0);
  Version version;
  auto part = take_digits(text);
  if (const auto first = part ? take_digits(text, "!") : std::nullopt) {
    version.epoch = *part;
    part = first;
  }
  for (; part; part = take_digits(text, ".")) version.release.push_back(*part);
  const auto staged = [&](Stage stage, std::initializer_list<std::string_view> labels) {
    const auto number = version.stage == Stage::Final ? take_labelled(text, labels) : std::nullopt;
    if (number) std::tie(version.stage, version.stage_number) = std::pair(stage, *number);
  };
  staged(Stage::Alpha, {"alpha", "a"});
  staged(Stage::Beta, {"beta", "b"});
  staged(Stage::Candidate, {"preview", "pre", "rc", "c"});
  version.post = take_digits(text, "-");
  if (!version.post) version.post = take_labelled(text, {"post", "rev", "r"});
  version.dev = take_labelled(text, {"dev"});
  if (text.size() > 1 && text[0] == '+') {
    version.build = replace_all(replace_all(std::string(text.substr(1)), "-", "."), "_", ".");
    if (std::ranges::all_of(version.build, [](char c) { return is_word(c) || c == '.'; }))
      text = {};
  }
  return version.release.empty() || !text.empty() ? std::nullopt : std::optional(version);
}

std::weak_ordering compare_versions(const Version& a, const Version& b) {
  return order_key(a) <=> order_key(b);
}

}  // namespace fxr
