#include "cli/workflows/suite/shards.hpp"

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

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

std::string slurm_script(const std::vector<std::string>& command, std::int64_t shards,
                         const fs::path& folder) {
  const auto shard =
      shell_quote(fs::absolute(folder).string()) + R"(/shard-"$SLURM_ARRAY_TASK_ID")";
  return fmt::format(
      "#!/bin/sh\nexec >{0}.log 2>&1\ncd {1} || exit\nexec {2} --shard "
      "\"$SLURM_ARRAY_TASK_ID\"/{3} -o {0}\n",
      shard, shell_quote(fs::current_path().string()), shell_join(command), shards);
}

}  // namespace

std::int64_t shard_of(const std::string& name, std::int64_t shards) {
  return static_cast<std::int64_t>(hash64(name) % static_cast<std::uint64_t>(shards)) + 1;
}

std::vector<std::string> words_for(const Flags& flags) {
  std::vector<std::string> words;
  if (!flags.config.empty()) words.push_back("--config=" + flags.config);
  if (!flags.level.empty()) words.push_back("--level=" + flags.level);
  for (const auto& [key, value] : flags.values)
    words.push_back(fmt::format("--set={}={}", key, value));
  return words;
}

std::vector<fs::path> prepare_shards(const Sharding& sharding, const OutputFolder& folder) {
  if (find_program("sbatch").empty())
    throw Unavailable("--slurm needs sbatch, which is not on PATH");
  folder.require_free("shards.sh");
  std::vector<fs::path> folders;
  for (std::int64_t shard = 1; shard <= sharding.shards; ++shard) {
    folders.push_back(folder.path() / fmt::format("shard-{}", shard));
    // The script writes the logs, so they are ours if it is.
    if (!folder.holds("shards.sh")) folder.require_free(fmt::format("shard-{}.log", shard));
  }
  return folders;
}

void run_on_slurm(std::vector<std::string> words, const Sharding& sharding, OutputFolder& folder,
                  Pool& pool) {
  words.insert(words.begin(), own_executable());
  folder.write("shards.sh", slurm_script(words, sharding.shards, folder.path()));
  const auto script = fs::absolute(folder.path() / "shards.sh");
  std::vector<std::string> command{"sbatch",
                                   "--parsable",
                                   "--wait",
                                   "--job-name=fxreduce",
                                   "--output=/dev/null",
                                   fmt::format("--array=1-{}", sharding.shards)};
  command.insert(command.end(), sharding.sbatch_options.begin(), sharding.sbatch_options.end());
  command.push_back(script);
  const auto work = pool.workspace().new_folder("sbatch");
  say(fmt::format("submitting {}", plural(sharding.shards, "shard")));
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
}

}  // namespace fxr
