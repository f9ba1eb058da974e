#include "harness/formats/script/paste.hpp"

#include <span>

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

/// Whether it has a real `def forward(`, rather than a mention of it in prose.
bool is_anchor(std::string_view line) {
  const auto at = line.find(kAnchor);
  return at != std::string_view::npos && !contains_any(line.substr(0, at), {"`", "# "});
}

/// Keeps the blocks that hold a graph, each with the later ones that continue its script. The first
/// fence after `anchor` closes a block, whether or not one opened it.
std::vector<Pasted> fenced_parts(const std::vector<std::string_view>& all, std::size_t anchor) {
  std::size_t start = anchor;
  while (start > 0 && !is_fence(all[start - 1])) --start;
  std::vector<Pasted> parts{{.text = std::string(start, '\n')}};
  bool has_inputs = false;
  for (bool inside = true; start < all.size(); inside = !inside) {
    const auto first = all.begin() + static_cast<std::ptrdiff_t>(start);
    const std::span block(first, std::find_if(first, all.end(), is_fence));
    if (inside && start > anchor && std::ranges::any_of(block, is_anchor)) {
      parts.push_back({.text = {}, .first_line = start + 1});
      has_inputs = false;
    }
    const bool kept = inside && !has_inputs;
    for (const auto line : block) {
      parts.back().text.append(kept ? line : "").push_back('\n');
      has_inputs |=
          kept && contains_any(line, {"def load_args(", "def make_inputs(", "rand_strided("});
    }
    parts.back().text.push_back('\n');
    start += block.size() + 1;
  }
  return parts;
}

}  // namespace

std::string without_colours(std::string text) {
  std::size_t kept = std::min(text.find('\033'), text.size());
  for (std::size_t at = kept; at < text.size(); ++at) {
    const auto end =
        text.compare(at, 2, "\033[") == 0 ? text.find_first_not_of("0123456789;", at + 2) : at;
    if (end != at && end < text.size() && text[end] == 'm') {
      at = end;
    } else {
      text[kept++] = text[at];
    }
  }
  text.resize(kept);
  return text;
}

std::vector<Pasted> unwrap_paste(std::string text) {
  auto all = lines(text);
  const std::size_t anchor = std::ranges::find_if(all, is_anchor) - all.begin();
  auto prefix = anchor == all.size() ? "" : all[anchor].substr(0, all[anchor].find(kAnchor));
  prefix = prefix.substr(0, prefix.find_last_not_of(" \t") + 1);
  if (anchor == all.size() || (prefix.empty() && std::ranges::none_of(all, is_fence))) {
    std::vector<Pasted> whole(1);
    whole[0].text = std::move(text);
    return whole;
  }
  for (auto& line : all) line = without_prefix(line, prefix);
  return fenced_parts(all, anchor);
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
