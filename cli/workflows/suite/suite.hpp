#pragma once

#include "cli/workflows/suite/run_case.hpp"
#include "cli/workflows/suite/shards.hpp"
#include "cli/workflows/suite/summary.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {

struct SuiteOptions {
  std::vector<std::string> roots;
  Selection selection;
  Flags flags;
  std::vector<std::string> required;
  Sharding sharding{};
  bool resume = false;
  fs::path baseline{};
};

/// Opens a folder for a run's results and reports.
OutputFolder suite_folder(const fs::path& path);
/// Removes the reports and repros of an earlier run, but not the baseline.
void clear_reports(const SuiteOptions& options, OutputFolder& folder);

/// The chosen cases. Throws InputError if there are none.
std::vector<Listed> chosen_cases(const SuiteOptions& options);

/// Runs this shard's cases on every Python, and logs each result in the folder as it arrives.
void run_suite(const SuiteOptions& options, OutputFolder& folder, Pool& pool);

/// Runs all the shards on Slurm, and returns their folders.
std::vector<fs::path> run_suite_on_slurm(const SuiteOptions& options, OutputFolder& folder,
                                         Pool& pool);

/// Rewrites the expectation of each case that gave another result every time. Returns a
/// `{file, torch, was, now}` for each.
Json update_expectations(const Summary& summary);

}  // namespace fxr
