#pragma once

#include "harness/formats/bundle.hpp"
#include "harness/trial/program_run.hpp"
#include "harness/trial/snapshots.hpp"
#include "harness/verdict/target.hpp"

/// Finds the failure behind a program's exit, from what its processes have saved. It runs nothing.
namespace fxr {

struct FailedCall {
  Verdict verdict;
  std::string process{};
  std::vector<std::string> snapshots{};  ///< that may show it, the likeliest first
  bool in_backward = false;              ///< or it may have been
  bool is_end = false;                   ///< it is what the program ended with
};

/// The failures that are worth reducing, the first to try first, and one of each kind. An error
/// that a test expects, or that comes before an unrelated end, is among them only if `filter` asks
/// for it.
std::vector<FailedCall> failed_calls(const ProgramRun& run, const Snapshots& snapshots,
                                     const std::vector<Activity>& activity, const Filter& filter);

/// The call `id`, and the last functions that were compiled inside it.
std::vector<std::string> with_inner_calls(const std::string& id, const Snapshots& snapshots);

}  // namespace fxr
