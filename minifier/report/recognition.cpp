#include "minifier/report/recognition.hpp"

#include "harness/base/text.hpp"
#include "harness/formats/bundle.hpp"
#include "harness/formats/script/script.hpp"

namespace fxr {
namespace {

constexpr std::size_t kHeadBytes = 256;

std::string text_of(const fs::path& file) {
  return is_file(file) && !fs::is_symlink(file) ? read_head(file, kMaxTextBytes) : "";
}

bool opens_with(const fs::path& file, std::string_view start) {
  return is_file(file) && read_head(file, kHeadBytes).starts_with(start);
}

void add_repro(const fs::path& folder, const fs::path& inside, std::vector<std::string>& names) {
  names.push_back(inside / "repro.py");
  const auto script = text_of(folder / names.back());
  for (const auto part : split(script, '"')) {
    if (part.starts_with("input-") && part.ends_with(".bin") && !contains(part, "/") &&
        is_file(folder / inside / part))
      names.push_back(inside / part);
  }
}

void add_minified(const fs::path& folder, std::vector<std::string>& names) {
  const auto report = text_of(folder / "report.md");
  const auto script = text_of(folder / "repro.py");
  const bool reported =
      report.starts_with("## Failure\n\n") && contains(report, "\n## Repro\n\nReduced from ");
  const bool searched = names_its_format(folder, "journal.jsonl");
  if (reported) names.emplace_back("report.md");
  // The report quotes the script, so an edit shows.
  if (!script.empty() && (reported ? contains(report, "python\n" + printable(script) + "```")
                                   : searched && script.starts_with(kReproMarker)))
    add_repro(folder, "", names);
  if (!reported && !searched) return;
  const auto listed = text_of(folder / "case.yaml");
  const bool of_scenario = listed.starts_with("version: 1\nscenario: scenario.yaml\nsettings:\n");
  if ((of_scenario || listed.starts_with("version: 1\ninput: repro.py\n")) &&
      !contains_any(listed, {"\n#", "  # ", "\nlink:", "\ntags:", "\nname:", "\nconfig:"}))
    names.emplace_back("case.yaml");
  if (of_scenario && opens_with(folder / "scenario.yaml", "version: 1\nrounds: "))
    names.emplace_back("scenario.yaml");
  for (const auto* inner : {"aten", "other"}) {
    for (const auto& file : files_under(folder / inner)) {
      if (file.filename() == "repro.py" && opens_with(file, kReproMarker))
        add_repro(folder, file.parent_path().lexically_relative(folder), names);
    }
  }
}

}  // namespace

bool names_its_format(const fs::path& folder, const std::string& name) {
  const auto file = folder / name;
  if (name == "journal.jsonl") return opens_with(file, R"({"format":"fxreduce-journal")");
  if (name == "results.jsonl") return opens_with(file, R"({"format":"fxreduce-suite-log")");
  if (name == "triage.jsonl") return opens_with(file, R"({"format":"fxreduce-triage-log")");
  if (name == "results.json") return contains(text_of(file), R"("format": "fxreduce-suite")");
  return name.starts_with("bundle/") && is_in_bundle(folder / "bundle", name.substr(7));
}

std::vector<std::string> self_naming_files(const fs::path& folder) {
  std::vector<std::string> names{"journal.jsonl", "results.jsonl", "results.json"};
  if (is_bundle(folder / "bundle")) {
    for (const auto& file : files_under(folder / "bundle"))
      names.push_back(file.lexically_relative(folder));
  }
  std::erase_if(names, [&](const std::string& name) { return !names_its_format(folder, name); });
  return names;
}

std::vector<std::string> files_of_first_release(const fs::path& folder) {
  std::vector<std::string> names;
  add_minified(folder, names);
  const auto add_if = [&](const char* name, std::string_view start, std::string_view part = {}) {
    if (opens_with(folder / name, start) && contains(text_of(folder / name), part))
      names.emplace_back(name);
  };
  add_if("report.md", "## CUDA graph outputs\n\n```");
  add_if("scenario.yaml", "# The graphs are stand-ins.");
  add_if("summary.md", "## fxreduce suite\n");
  add_if("junit.xml", "<?xml", "\n<testsuites name=\"fxreduce\">\n");
  add_if("index.html", "<!doctype html>", "\n<title>fxreduce suite</title>\n");
  add_if("shards.sh", "#!/bin/sh\nexec >", R"(--shard "$SLURM_ARRAY_TASK_ID"/)");
  return names;
}

bool is_suite_file(const std::string& name) {
  return one_of(name, {"results.jsonl", "results.json", "junit.xml", "summary.md", "index.html",
                       "shards.sh", "minified"});
}

}  // namespace fxr
