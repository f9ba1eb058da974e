#pragma once

#include <optional>
#include <set>

#include "cli/workflows/suite/results.hpp"

namespace fxr {

/// A difference from the baseline.
struct Change {
  std::string kind;  ///< `new`, `fixed` or `changed`
  std::size_t result = 0;
  std::string before{};
};

/// The failures that share a signature, and are not in the baseline or expected.
struct FailureGroup {
  std::string signature;
  std::vector<std::size_t> results;
  std::string minified{};  ///< the folder of its reduced repro, if one was made
  Json details{};          ///< of that repro
};

/// A whole run, without the details of its results, which stay in its logs.
struct Summary {
  std::vector<ResultLog> logs;
  std::vector<CaseResult> results{};  ///< in order of name, then of Python
  std::vector<std::string> pythons{};
  std::int64_t shards = 0;
  std::set<std::int64_t> shards_present{};
  std::vector<std::string> problems{};  ///< shards that are missing or did not finish
  std::optional<std::vector<Change>> changes{};
  std::vector<FailureGroup> groups{};

  /// The heading of a Python's column: its version of torch, where that tells them apart.
  [[nodiscard]] std::string column(const std::string& python) const;
  [[nodiscard]] std::map<std::string, std::size_t> counts() const;
  [[nodiscard]] int exit_code() const;
};

/// Reads a run's results, or those of its shards. A case that a shard never finished is an ERROR.
Summary summarise(const std::vector<fs::path>& folders,
                  const std::optional<std::vector<CaseResult>>& baseline);

/// Adds a problem for each shard of the split that is not there.
void require_all_shards(Summary& summary);

/// The results in an earlier run's `results.json`, or in the folder that holds it.
std::vector<CaseResult> read_baseline(const fs::path& path);

Json encode(const Summary& summary);

}  // namespace fxr
