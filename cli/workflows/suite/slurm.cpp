#include "cli/workflows/suite/slurm.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The command line that gives `options`, but for the shard and its folder.
std::vector<std::string> shard_command(const SuiteOptions& options) {
  std::vector<std::string> words{own_executable(), "suite"};
  const auto add = [&](const std::string& flag, const std::vector<std::string>& values) {
    for (const auto& value : values) {
      if (!value.empty()) words.push_back(fmt::format("{}={}", flag, value));
    }
  };
  for (const auto& root : options.roots)
    words.push_back(root.starts_with('-') ? "./" + root : root);
  add("--filter", options.selection.names);
  add("--tag", options.selection.tags);
  add("--skip-tag", options.selection.skipped_tags);
  add("--require", options.required);
  add("--config", {options.flags.config});
  add("--level", {options.flags.level});
  for (const auto& [key, value] : options.flags.values)
    add("--set", {fmt::format("{}={}", key, value)});
  if (options.resume) words.emplace_back("--resume");
  return words;
}

/// The words that name the job to scancel. sbatch prints `123` or `123;cluster`.
std::vector<std::string> job_named(const fs::path& log) {
  const auto output = read_tail(log, 1U << 16U);
  for (const auto line : lines(output)) {
    const auto parts = split(trim(line), ';');
    if (!to_integer(parts[0])) continue;
    if (parts.size() == 1) return {std::string(parts[0])};
    return {fmt::format("--clusters={}", parts[1]), std::string(parts[0])};
  }
  return {};
}

}  // namespace

std::string slurm_script(const SuiteOptions& options, const fs::path& folder) {
  const auto shard =
      shell_quote(fs::absolute(folder).string()) + R"(/shard-"$SLURM_ARRAY_TASK_ID")";
  return fmt::format(
      "#!/bin/sh\nexec >{0}.log 2>&1\ncd {1} || exit\nexec {2} --shard "
      "\"$SLURM_ARRAY_TASK_ID\"/{3} -o {0}\n",
      shard, shell_quote(fs::current_path().string()), shell_join(shard_command(options)),
      options.shards);
}

std::vector<fs::path> run_on_slurm(const SuiteOptions& options, OutputFolder& folder,
                                   const std::vector<std::string>& sbatch_options, Pool& pool) {
  chosen_cases(options);
  if (find_program("sbatch").empty())
    throw Unavailable("--slurm needs sbatch, which is not on PATH");
  folder.require_free("shards.sh");
  std::vector<fs::path> folders;
  for (std::int64_t shard = 1; shard <= options.shards; ++shard) {
    folders.push_back(folder.path() / fmt::format("shard-{}", shard));
    // The script writes the logs, so they are ours if it is.
    if (!folder.holds("shards.sh")) folder.require_free(fmt::format("shard-{}.log", shard));
    suite_folder(folders.back());
  }
  // A shard that never starts must not pass on the strength of an earlier night's results.
  for (const auto& shard : folders) {
    if (!options.resume) suite_folder(shard).remove("results.jsonl");
  }
  clear_reports(options, folder);
  folder.write("shards.sh", slurm_script(options, folder.path()));
  const auto script = fs::absolute(folder.path() / "shards.sh");
  std::vector<std::string> command{"sbatch",
                                   "--parsable",
                                   "--wait",
                                   "--job-name=fxreduce",
                                   "--output=/dev/null",
                                   fmt::format("--array=1-{}", options.shards)};
  command.insert(command.end(), sbatch_options.begin(), sbatch_options.end());
  command.push_back(script);
  const auto work = pool.workspace().new_folder("sbatch");
  say(fmt::format("submitting {}", plural(options.shards, "shard")));
  try {
    const FinishedJob ended = pool.run({.launch = {.command = command, .cwd = fs::current_path()},
                                        .timeout = INFINITY,
                                        .folder = work});
    if (job_named(work / "log").empty())
      throw Unavailable("sbatch refused the job: " + last_lines(ended.log, 5));
  } catch (const Interrupted&) {
    auto cancelling = job_named(work / "log");
    if (cancelling.empty()) throw;
    cancelling.insert(cancelling.begin(), "scancel");
    Process cancel({.command = cancelling}, pool.workspace());
    while (!cancel.poll()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    throw;
  }
  return folders;
}

}  // namespace fxr
