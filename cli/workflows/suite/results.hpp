#pragma once

#include <functional>

#include "harness/base/files.hpp"
#include "harness/base/json.hpp"

namespace fxr {

/// One case on one Python.
struct CaseResult {
  std::string name{};
  std::string file{};
  std::string python{};
  std::string torch{};
  /// PASS, XFAIL, FAIL, XPASS, CHANGED, FLAKY, TIMEOUT, UNSUPPORTED or ERROR.
  std::string status{};
  std::string outcome{};
  std::string signature{};
  std::string expected{};
  std::string reason{};
  std::string link{};
  double seconds = 0;
  std::map<std::string, std::size_t> agreement{};  ///< of a scenario: see CheckReport
  std::string fingerprint{};  ///< of the case as it ran; the first release stored none

  [[nodiscard]] bool ok() const {
    return status == "PASS" || status == "XFAIL" || status == "UNSUPPORTED";
  }
  [[nodiscard]] bool ran() const { return status != "UNSUPPORTED" && status != "ERROR"; }
  [[nodiscard]] std::string key() const { return name + "\n" + python; }
};

void to_json(Json& json, const CaseResult& result);
void from_json(const Json& json, CaseResult& result);

/// What a run set out to do.
struct RunHeader {
  std::int64_t shard = 1;
  std::int64_t shards = 1;
  std::vector<std::string> names{};  ///< of this shard's cases
  std::vector<std::string> pythons{};
};

/// The results of one run or shard, in `results.jsonl`: a header, then a line for each result as it
/// arrives. Only that file holds the details: `log`, `repro`, `graph` and `findings`.
class ResultLog {
 public:
  explicit ResultLog(const fs::path& folder) : path_(folder / "results.jsonl") {}

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool exists() const { return is_file(path_); }
  void start(const RunHeader& header) const;
  /// The same, but keeps the results that `still_hold`. They must be of the same shard.
  void resume(const RunHeader& header,
              const std::function<bool(const CaseResult&)>& still_hold) const;
  void append(const CaseResult& result, const Json& details) const;

  [[nodiscard]] RunHeader header() const;
  /// One at a time. A line that a kill has torn is skipped.
  void for_each(const std::function<void(const CaseResult&, const Json& details)>& visit) const;

 private:
  fs::path path_;
};

}  // namespace fxr
