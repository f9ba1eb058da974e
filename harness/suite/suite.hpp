#pragma once

#include "harness/suite/run_case.hpp"
#include "harness/suite/summary.hpp"

namespace fxr {

struct SuiteOptions {
  std::vector<std::string> roots;
  Selection selection;
  Flags flags;
  std::vector<std::string> required;
  std::int64_t shard = 1;
  std::int64_t shards = 1;
  fs::path folder;
  bool resume = false;
};

/// Which of `shards` a case belongs to, from 1. It depends on the name alone.
std::int64_t shard_of(const std::string& name, std::int64_t shards);

/// The chosen cases. Throws InputError if there are none.
std::vector<Listed> chosen_cases(const SuiteOptions& options);

/// Runs this shard's cases on every Python, and logs each result in the folder as it arrives.
void run_suite(const SuiteOptions& options, Pool& pool);

/// Rewrites the expectation of each case that gave another result every time. Returns how many.
std::size_t update_expectations(const Summary& summary);

}  // namespace fxr
