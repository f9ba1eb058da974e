#pragma once

#include "harness/trial/capture.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {

struct Captured {
  Ending ending;
  ProgramEnd end;
  /// False if the program failed before it gave the compiler anything, as a mistyped one does.
  bool took_place = false;
};

/// Runs the program, and saves its graphs in `options.bundle`. What is there stays until the run
/// has taken place; `make_way` is called just before it goes.
Captured capture_into(CaptureOptions options, const OutputFolder& folder, Workspace& workspace,
                      const std::function<void()>& make_way);

}  // namespace fxr
