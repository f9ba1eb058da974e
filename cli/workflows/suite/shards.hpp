#pragma once

#include "harness/config/merge.hpp"
#include "harness/pool/pool.hpp"
#include "minifier/report/folder.hpp"

/// Splits a suite, or the failures of a run, between machines.
namespace fxr {

struct Sharding {
  std::int64_t shard = 1;
  std::int64_t shards = 1;
  bool on_slurm = false;  ///< all the shards are submitted, and none is run here
  std::vector<std::string> sbatch_options{};
};

/// Which of `shards` a name belongs to, from 1.
std::int64_t shard_of(const std::string& name, std::int64_t shards);

/// The words of a command line that gives these flags.
std::vector<std::string> words_for(const Flags& flags);

/// Returns the shards' folders. Throws if Slurm is missing, or a user's file is in the way.
std::vector<fs::path> prepare_shards(const Sharding& sharding, const OutputFolder& folder);

/// Runs fxreduce with `words`, for each shard and its folder, as a job array. Waits for them all.
void run_on_slurm(std::vector<std::string> words, const Sharding& sharding, OutputFolder& folder,
                  Pool& pool);

}  // namespace fxr
