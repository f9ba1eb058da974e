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

std::string wrapped(std::string_view statement, const std::string& indent) {
  constexpr std::size_t kLineWidth = 120;
  std::string out;
  std::string margin = indent;
  while (margin.size() + statement.size() > kLineWidth) {
    const auto comma = statement.rfind(", ", kLineWidth - margin.size() - 1);
    if (comma == std::string_view::npos) break;
    out.append(margin).append(statement.substr(0, comma + 1)).push_back('\n');
    statement.remove_prefix(comma + 2);
    margin = indent + "    ";
  }
  return out.append(margin).append(statement) + "\n";
}

std::size_t code_lines(std::string_view script) {
  return std::ranges::count_if(lines(script), [](std::string_view line) {
    return !trim(line).empty() && !trim(line).starts_with('#');
  });
}

}  // namespace fxr
