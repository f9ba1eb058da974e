#include "cli/workflows/suite/suite.hpp"

#include <fmt/format.h>

#include "cli/workflows/suite/fingerprint.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"
#include "harness/case/write.hpp"
#include "harness/process/cooperation.hpp"
#include "harness/process/limits.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {
namespace {

std::vector<std::string> pythons_of(const Flags& flags, const Settings& settings) {
  std::vector<std::string> pythons;
  for (const auto& [key, value] : flags.values) {
    if (key == "python") add_once(pythons, choose_python(value));
  }
  if (pythons.empty()) pythons.push_back(choose_python(settings.python));
  return pythons;
}

void resume_log(const ResultLog& log, const RunHeader& header, const std::vector<Listed>& cases,
                const SuiteOptions& options) {
  const auto written = fs::last_write_time(log.path());
  log.resume(header, [&](const CaseResult& result) {
    const auto listed = std::ranges::lower_bound(cases, result.name, {}, &Listed::name);
    if (listed == cases.end() || listed->name != result.name ||
        std::ranges::count(header.pythons, result.python) == 0)
      return false;
    const CaseOptions how{options.flags, result.python, options.required};
    if (!result.fingerprint.empty()) return result.fingerprint == fingerprint_of(*listed, how);
    // With no fingerprint, only the files' times can tell, and the time limit is not known.
    return result.outcome != "timeout" &&
           std::ranges::none_of(files_of_case(*listed, how), [&](const fs::path& file) {
             return fs::last_write_time(file) > written;
           });
  });
}

}  // namespace

OutputFolder suite_folder(const fs::path& path) {
  return {path, {"results.jsonl", "results.json", "junit.xml", "summary.md", "index.html"}};
}

void clear_reports(const SuiteOptions& options, OutputFolder& folder) {
  for (const auto* name : {"junit.xml", "summary.md", "index.html"}) folder.remove(name);
  if (options.baseline.empty() || !lies_in(folder.path() / "results.json", options.baseline))
    folder.remove("results.json");
  const auto minified = folder.path() / "minified";
  if (!is_file(minified / kNotCases)) return;
  for (const auto& entry : fs::directory_iterator(minified)) {
    remove_output(entry.path());
  }
}

std::vector<Listed> chosen_cases(const SuiteOptions& options) {
  auto cases = find_cases(options.roots, options.selection);
  if (cases.empty())
    throw InputError(join(options.roots, ", "),
                     "no case was found, or none is chosen by the filters");
  return cases;
}

void run_suite(const SuiteOptions& options, OutputFolder& folder, Pool& pool) {
  const Settings settings = merge_settings(options.flags);
  auto cases = chosen_cases(options);
  std::erase_if(cases, [&](const Listed& listed) {
    return shard_of(listed.name, options.sharding.shards) != options.sharding.shard;
  });
  RunHeader header{.shard = options.sharding.shard,
                   .shards = options.sharding.shards,
                   .pythons = pythons_of(options.flags, settings)};
  for (const auto& listed : cases) header.names.push_back(listed.name);
  const ResultLog log(folder.path());
  if (options.resume && log.exists()) {
    resume_log(log, header, cases, options);
  } else {
    log.start(header);
  }
  clear_reports(options, folder);
  std::set<std::string> done;
  log.for_each([&](const CaseResult& result, const Json&) { done.insert(result.key()); });

  const std::size_t total = cases.size() * header.pythons.size();
  std::size_t next = 0;
  std::size_t finished = done.size();
  run_cooperatively(settings.jobs > 0 ? settings.jobs : available_cores(), [&] {
    while (next < total) {
      const Listed& listed = cases[next % cases.size()];
      const auto& python = header.pythons[next++ / cases.size()];
      if (done.contains(CaseResult{.name = listed.name, .python = python}.key())) continue;
      const CaseOptions how{options.flags, python, options.required};
      const auto fingerprint = fingerprint_of(listed, how);
      auto [result, details] = run_case(listed, how, pool);
      result.fingerprint = fingerprint;
      log.append(result, details);
      say(fmt::format("[{}/{}] {} {}{}", ++finished, total, result.status, first_line(result.name),
                      header.pythons.size() > 1 ? " on " + python : ""));
      let_others_run([] {});
    }
  });
}

std::vector<fs::path> run_suite_on_slurm(const SuiteOptions& options, OutputFolder& folder,
                                         Pool& pool) {
  chosen_cases(options);
  auto folders = prepare_shards(options.sharding, folder);
  for (const auto& shard : folders) suite_folder(shard);
  // A shard that never starts must not pass on the strength of an earlier night's results.
  for (const auto& shard : folders) {
    if (!options.resume) suite_folder(shard).remove("results.jsonl");
  }
  clear_reports(options, folder);
  std::vector<std::string> words{"suite"};
  for (const auto& root : options.roots)
    words.push_back(root.starts_with('-') ? "./" + root : root);
  const auto add = [&](const std::string& flag, const std::vector<std::string>& values) {
    for (const auto& value : values) words.push_back(fmt::format("{}={}", flag, value));
  };
  add("--filter", options.selection.names);
  add("--tag", options.selection.tags);
  add("--skip-tag", options.selection.skipped_tags);
  add("--require", options.required);
  std::ranges::copy(words_for(options.flags), std::back_inserter(words));
  if (options.resume) words.emplace_back("--resume");
  run_on_slurm(std::move(words), options.sharding, folder, pool);
  return folders;
}

Json update_expectations(const Summary& summary) {
  Json updated = Json::array();
  for (const auto& result : summary.results) {
    if (!one_of(result.status, {"FAIL", "XPASS", "CHANGED"}) || result.outcome == "unsupported")
      continue;
    try {
      update_case(result.file, result.torch, result.outcome, result.signature);
      const auto now = result.signature.empty() ? result.outcome : result.signature;
      const auto release = release_of(result.torch);
      updated.push_back(
          {{"file", result.file}, {"torch", release}, {"was", result.expected}, {"now", now}});
      say(fmt::format("{}: {}now expects {}, in place of {}", result.file,
                      release.empty() ? "" : "on torch " + release + ", ", yaml_string(now),
                      yaml_string(result.expected)));
    } catch (const InputError& fault) {
      warn(fault.what());
    }
  }
  return updated;
}

}  // namespace fxr
