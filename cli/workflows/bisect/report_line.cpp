#include "cli/workflows/bisect/report_line.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {
namespace {

constexpr std::string_view kBisectTag = " <!-- fxreduce bisect -->";

/// Other files in an output folder, such as those under other/, are not what its report is about.
fs::path folder_reporting_on(const fs::path& input) {
  if (is_folder(input)) return input;
  if (!one_of(input.filename().native(), {"repro.py", "case.yaml"})) return {};
  const auto folder = fs::absolute(input).lexically_normal().parent_path();
  const bool lowered = folder.filename() == "aten" && !is_file(folder / "report.md");
  return lowered ? folder.parent_path() : folder;
}

}  // namespace

std::optional<std::string> with_conclusion(std::string_view report, const std::string& conclusion) {
  const auto all = lines(report);
  std::optional<std::size_t> heading;
  std::string_view fence;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const auto line = all[at];
    if (!fence.empty()) {
      if (line.starts_with(fence)) fence = {};
    } else if (line.starts_with("```")) {
      fence = line.substr(0, line.find_first_not_of('`'));
    } else if (line.starts_with('#') && line.ends_with(" Versions")) {
      heading = at;
    }
  }
  if (!heading) return std::nullopt;
  std::size_t rest = *heading + 1;
  while (rest < all.size() && (all[rest].empty() || all[rest].ends_with(kBisectTag))) ++rest;
  std::string out;
  for (std::size_t at = 0; at <= *heading; ++at) out.append(all[at]).push_back('\n');
  out += fmt::format("\n{}{}\n\n", conclusion, kBisectTag);
  for (std::size_t at = rest; at < all.size(); ++at) out.append(all[at]).push_back('\n');
  return out;
}

std::optional<fs::path> add_to_report(const fs::path& input, const std::string& conclusion) try {
  const auto path = folder_reporting_on(input);
  const auto report = path / "report.md";
  if (path.empty() || !is_file(report)) return std::nullopt;
  OutputFolder folder(path, {});
  if (!folder.holds("report.md")) throw InputError(report, "is not as fxreduce wrote it");
  const auto text = with_conclusion(read_file(report), conclusion);
  if (!text) throw InputError(report, "has no Versions heading");
  folder.write("report.md", *text);
  return report;
} catch (const Error& error) {
  warn(fmt::format("the report is left as it is: {}", error.what()));
  return std::nullopt;
}

}  // namespace fxr
