#include "harness/formats/script/paste.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::string_view kAnchor = "def forward(";

/// Removes `prefix` from `line`, where any run of digits or of spaces matches any other, since
/// log headers hold times and process ids. A line without the prefix is not part of the script.
std::string_view without_prefix(std::string_view line, std::string_view prefix) {
  const auto skip_run = [](std::string_view& text) {
    const auto* run = is_digit(text[0]) ? "0123456789" : (text[0] == ' ' ? " " : "");
    text.remove_prefix(std::min(text.find_first_not_of(run, 1), text.size()));
  };
  while (!prefix.empty()) {
    if (line.empty() || (line[0] != prefix[0] && !(is_digit(line[0]) && is_digit(prefix[0]))))
      return {};
    skip_run(line);
    skip_run(prefix);
  }
  return line;
}

bool is_fence(std::string_view line) {
  return trim(line).starts_with("```") || trim(line).starts_with("~~~");
}

/// Blanks all but the fenced block that holds the graph, and later ones that continue the script.
void keep_fenced(std::vector<std::string_view>& all, std::size_t anchor) {
  std::size_t start = anchor;
  while (start > 0 && !is_fence(all[start])) --start;
  if (is_fence(all[start])) std::fill_n(all.begin(), start + 1, "");
  bool has_inputs = false;
  bool skipping = false;
  for (std::size_t i = start; i < all.size(); ++i) {
    has_inputs |=
        !skipping && contains_any(all[i], {"def load_args(", "def make_inputs(", "rand_strided("});
    const bool fence = is_fence(all[i]);
    if (fence) skipping = has_inputs || !skipping;
    if (fence || skipping) all[i] = "";
  }
}

/// The line of the first real `def forward(`, rather than a mention of it in prose.
std::size_t find_anchor(const std::vector<std::string_view>& all) {
  const auto found = std::ranges::find_if(all, [](std::string_view line) {
    const auto at = line.find(kAnchor);
    return at != std::string_view::npos && !contains_any(line.substr(0, at), {"`", "# "});
  });
  return found - all.begin();
}

}  // namespace

std::string unwrap_paste(std::string text) {
  auto all = lines(text);
  const std::size_t anchor = find_anchor(all);
  if (anchor == all.size()) return text;
  auto prefix = all[anchor].substr(0, all[anchor].find(kAnchor));
  prefix = prefix.substr(0, prefix.find_last_not_of(" \t") + 1);
  if (prefix.empty() && std::ranges::none_of(all, is_fence)) return text;
  for (auto& line : all) line = without_prefix(line, prefix);
  keep_fenced(all, anchor);
  std::string out;
  out.reserve(text.size() + 1);
  for (const auto line : all) out.append(line).push_back('\n');
  return out;
}

std::optional<std::string> pasted_program(const std::string& text) {
  const auto compiles = [](std::string_view code) {
    return contains(code, "import ") &&
           contains_any(code, {"torch.compile", ".compile(", "torch.export", "_dynamo.optimize("});
  };
  auto all = lines(text);
  const auto opening = std::ranges::find_if(all, [](std::string_view line) {
    return is_fence(line.substr(std::min(line.find_first_not_of("> "), line.size())));
  });
  if (opening == all.end()) return compiles(text) ? std::optional(text) : std::nullopt;
  const auto prefix = opening->substr(0, opening->find_first_of("`~"));
  std::string program;
  std::string block;
  std::optional<std::string> language;
  for (auto line : all) {
    line = line.starts_with(prefix) ? line.substr(prefix.size()) : "";
    if (language && !is_fence(line)) {
      block.append(line).push_back('\n');
      continue;
    }
    const bool is_python = language && one_of(*language, {"", "py", "python", "python3"}) &&
                           !contains_any(block, {"Traceback (most recent", "PyTorch version:"}) &&
                           (!language->empty() || contains(block, "import "));
    program += (is_python ? block : std::string(std::ranges::count(block, '\n'), '\n')) + "\n";
    block.clear();
    if (compiles(program)) return program;
    if (is_fence(line))
      language = language ? std::nullopt : std::optional(lower(trim(trim(line).substr(3))));
  }
  return std::nullopt;
}

}  // namespace fxr
