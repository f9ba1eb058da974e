#pragma once

#include "cli/workflows/suite/suite.hpp"

namespace fxr {

/// The batch script of a job array whose task K runs shard K into `folder/shard-K`.
std::string slurm_script(const SuiteOptions& options, const fs::path& folder);

/// Submits that array with `sbatch_options` and waits for it. Returns the shards' folders, which
/// may be incomplete. The array is cancelled on an interruption.
std::vector<fs::path> run_on_slurm(const SuiteOptions& options, OutputFolder& folder,
                                   const std::vector<std::string>& sbatch_options, Pool& pool);

}  // namespace fxr
