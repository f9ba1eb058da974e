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

std::size_t code_lines(std::string_view script) {
  return std::ranges::count_if(lines(script), [](std::string_view line) {
    return !trim(line).empty() && !trim(line).starts_with('#');
  });
}

}  // namespace fxr
