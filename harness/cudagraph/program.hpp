#pragma once

#include "harness/cudagraph/findings.hpp"
#include "harness/trial/watching.hpp"

namespace fxr {

inline constexpr const char* kNothingChecked =
    "Nothing was checked: no function ran under CUDA graphs (reduce-overhead, max-autotune, "
    "triton.cudagraphs or backend=\"cudagraphs\"), and no graph made by hand was followed through "
    "a "
    "replay.";

struct CheckedProgram {
  CheckReport report;
  Exit exit{};
  std::string scenario{};  ///< the first finding, as a scenario file
};

/// Judges the logs that the worker's hooks have left in `folder`.
CheckedProgram judge_traces(const fs::path& folder);

/// Runs the program, unmodified, with the lifetime model following its graphed calls, and follows
/// the graphs that it makes by hand. Throws Unavailable if
/// the program's torch cannot be followed.
CheckedProgram check_program(const Command& command, Workspace& workspace);

}  // namespace fxr
