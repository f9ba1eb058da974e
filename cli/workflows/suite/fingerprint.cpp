#include "cli/workflows/suite/fingerprint.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/trial/capture.hpp"

namespace fxr {

std::vector<fs::path> files_of_case(const Listed& listed, const CaseOptions& options) {
  std::vector<fs::path> files{listed.file};
  try {
    const Case subject = read_case(listed.file, listed.name);
    for (const auto& file : files_named(subject.program, listed.file.parent_path()))
      files.push_back(file);
    for (const auto& file : files_under(subject.input)) files.push_back(file);
    files.insert(files.end(), {subject.input, subject.config, options.flags.config});
    const Settings settings = case_settings(subject, options);
    for (const fs::path folder : settings.import_folders) {
      for (const auto& module : settings.imports) files.push_back(folder / (module + ".py"));
    }
  } catch (const InputError&) {
    // A broken case has only its own file, and gives an ERROR.
    files.resize(1);
  }
  std::erase_if(files, [](const fs::path& file) { return !is_file(file); });
  return files;
}

std::string fingerprint_of(const Listed& listed, const CaseOptions& options) {
  // Only weights are larger, and the end of an archive holds the checksums of the rest.
  constexpr std::size_t kMostRead = 16U << 20U;
  std::string all = listed.error + options.flags.level + join(options.required, " ");
  for (const auto& file : files_of_case(listed, options))
    all += fmt::format("\n{} {}", fs::file_size(file), digest(read_tail(file, kMostRead)));
  for (const auto& [key, value] : options.flags.values) {
    if (!one_of(key, {"python", "jobs", "budget"})) all += fmt::format("\n{}={}", key, value);
  }
  if (!is_file(options.flags.config)) all += options.flags.config;
  return digest(all);
}

}  // namespace fxr
