#pragma once

#include <string>
#include <vector>

#include "cli/workflows/bisect/options.hpp"
#include "harness/config/merge.hpp"

namespace fxr {

struct ShardArguments {
  std::string shard;
  bool slurm = false;
  std::int64_t shards = 4;
  std::vector<std::string> sbatch_options;
};

struct SuiteArguments {
  std::vector<std::string> paths;
  std::vector<std::string> names;
  std::vector<std::string> tags;
  std::vector<std::string> skipped_tags;
  std::vector<std::string> required;
  std::string baseline;
  bool update = false;
  bool minify = false;
  bool merge = false;
};

/// Everything that the command line gave. Each command reads its own part.
struct Arguments {
  std::string input;
  std::vector<std::string> program;  ///< what follows `--`
  std::string output;
  Flags flags;
  bool json = false;
  std::size_t graph = 0;  ///< from 1; 0: any
  bool resume = false;
  std::string test;
  std::string symptom;
  bool verbose = false;
  std::string already_raised;  ///< as in MinifyInput
  bool attach = false;         ///< the checked program is the one that has started fxreduce
  bool all = false;
  std::vector<std::string> merged;  ///< the folders of shards of `minify --all`
  ShardArguments shards;
  SuiteArguments suite;
  BisectOptions bisect;
};

/// Each returns the exit code.
int run_command(const Arguments& arguments);
int minify_command(const Arguments& arguments);
int capture_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int suite_command(const Arguments& arguments);
int bisect_command(const Arguments& arguments);
int show_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);

}  // namespace fxr
