#pragma once

#include "harness/base/json.hpp"
#include "harness/base/repro.hpp"
#include "harness/process/process.hpp"
#include "harness/verdict/frames.hpp"

namespace fxr {

/// What a job reports in its result.json. The worker's base/protocol.py is the other side.
struct JobResult {
  std::optional<std::string> unsupported{};
  std::optional<std::string> mismatch{};
  std::optional<std::string> exception{};
  std::string message{};
  std::optional<Frames> frames{};
  bool of_system = false;  ///< the exception is an OSError, or was caused by one
  std::optional<FairTest> fair_test{};
  std::vector<std::vector<std::string>> blame{};
  std::vector<std::string> unknown_config{};
  Json answer{};  ///< of a job that is asked for more than a verdict
};

void to_json(Json& json, const FairTest& test);
void from_json(const Json& json, FairTest& test);

JobResult decode_job_result(const Json& json);
/// Nothing if the file is missing, or does not hold a result.
std::optional<JobResult> read_job_result(const fs::path& path);

/// All that is known about a finished job.
struct FinishedJob {
  Exit exit{};
  std::optional<JobResult> result{};
  std::string log{};
  std::string phase{};
  bool timed_out = false;
  bool over_memory = false;
  double seconds = 0;

  /// Null if there is none.
  [[nodiscard]] Json answer() const { return result ? result->answer : Json(); }
};

}  // namespace fxr
