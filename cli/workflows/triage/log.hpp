#pragma once

#include "minifier/batch/batch.hpp"

namespace fxr {

inline constexpr const char* kTriageLog = "triage.jsonl";

/// What one run or shard of `minify --all` set out to do, and what it has found so far.
struct TriageLog {
  std::int64_t shard = 1;
  std::int64_t shards = 1;
  std::map<std::string, std::int64_t> failures{};  ///< by name, when each began
  std::vector<FailureResult> results{};
};

/// Nothing if the folder has no log. A line that a kill has torn is skipped.
std::optional<TriageLog> read_triage_log(const fs::path& folder);
void write_triage_log(const TriageLog& log, const fs::path& folder);
void append_to_triage_log(const FailureResult& found, const fs::path& folder);

struct BugGroup {
  Bug bug;
  std::vector<std::string> failures{};
};

/// All that one or several logs hold. Its folders are relative to the one that it is written to.
struct Triage {
  std::vector<BugGroup> groups{};  ///< the one with the most failures first
  std::vector<FailureResult> results{};
  std::vector<std::string> problems{};  ///< shards that are missing or did not finish

  [[nodiscard]] int exit_code() const;
  /// "40 failures: 12 bugs, 1 not the compiler's, 2 left open".
  [[nodiscard]] std::string count_line() const;
};

/// A bug that two shards have each reduced becomes one group. With `needs_all`, each shard of the
/// split must be among `folders`.
Triage gather(const std::vector<fs::path>& folders, const fs::path& home, bool needs_all);

Json encode(const Triage& triage);

}  // namespace fxr
