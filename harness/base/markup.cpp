#include "harness/base/markup.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// A run of backticks that `text` does not hold.
std::string fence_for(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (contains(text, fence)) fence += '`';
  return fence;
}

}  // namespace

std::string escape_xml(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      case '\'': out += "&#39;"; break;
      default: out += c;
    }
  }
  return out;
}

std::string markdown_code(std::string_view text) {
  const auto line = replace_all(replace_all(printable(text), "\n", " "), "|", "\\|");
  const auto fence = fence_for(line, 1);
  const auto* padding = fence.size() > 1 || line.empty() ? " " : "";
  return fence + padding + line + padding + fence;
}

std::string markdown_block(std::string_view text, std::string_view language) {
  const auto body = printable(text.substr(0, text.find_last_not_of('\n') + 1));
  const auto fence = fence_for(body, 3);
  return fence + std::string(language) + "\n" + body + "\n" + fence + "\n";
}

}  // namespace fxr
