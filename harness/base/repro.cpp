#include "harness/base/repro.hpp"

#include "harness/base/text.hpp"

namespace fxr {

void write_repro(const Repro& repro, const fs::path& folder) {
  for (const auto& [name, writer] : repro.data) stream_file(folder / name, writer);
  for (const auto& [name, text] : repro.texts) {
    make_directory((folder / name).parent_path());
    write_file(folder / name, text);
  }
  write_file(folder / "repro.py", repro.script);
}

namespace {

/// Where to break `text` within `room`: after the last of the least nested commas in the second
/// half of that room, or else after any. `depth` is the nesting at its start, and becomes that at
/// the break.
std::size_t break_in(std::string_view text, std::size_t room, int& depth) {
  std::size_t best = std::string_view::npos;
  char quote = 0;
  int now = depth;
  for (std::size_t at = 0; at + 1 < text.size() && (at < room || best == std::string_view::npos);
       ++at) {
    const char c = text[at];
    if (quote != 0) {
      at += c == '\\' ? 1 : 0;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ',' && now > 0 &&
               (best == std::string_view::npos || now <= depth || best < room / 2)) {
      best = at;
      depth = now;
    } else {
      now +=
          static_cast<int>(contains("([{", {&c, 1})) - static_cast<int>(contains(")]}", {&c, 1}));
    }
  }
  return best;
}

}  // namespace

std::string wrapped(std::string_view statement, const std::string& indent) {
  constexpr std::size_t kLineWidth = 120;
  std::string out;
  std::string margin = indent;
  for (int depth = 0; margin.size() + statement.size() > kLineWidth; margin = indent + "    ") {
    const auto comma = break_in(statement, kLineWidth - margin.size() - 1, depth);
    if (comma == std::string_view::npos) break;
    out.append(margin).append(statement.substr(0, comma + 1)).push_back('\n');
    statement = trim(statement.substr(comma + 1));
  }
  return out.append(margin).append(statement) + "\n";
}

std::size_t code_lines(std::string_view script) {
  return std::ranges::count_if(lines(script), [](std::string_view line) {
    return !trim(line).empty() && !trim(line).starts_with('#');
  });
}

}  // namespace fxr
