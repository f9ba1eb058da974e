#pragma once

#include "harness/cudagraph/findings.hpp"
#include "harness/trial/capture.hpp"

namespace fxr {

struct CheckedProgram {
  CheckReport report;
  Exit exit{};
  std::string scenario{};  ///< the first finding, as a scenario file
};

/// Runs the program, unmodified, with the lifetime model following its graphed calls. Of `options`
/// it uses all but the bundle. Throws Unavailable if the program's torch cannot be followed.
CheckedProgram check_program(const CaptureOptions& options, Workspace& workspace);

}  // namespace fxr
