#pragma once

#include "harness/formats/bundle.hpp"
#include "harness/trial/program_run.hpp"
#include "harness/trial/watching.hpp"

namespace fxr {

struct CaptureOptions {
  Command command;
  fs::path bundle;
  /// The longest that a step may take. If the user gave none, only compiling and running graphs
  /// is limited, since a program may do other things for as long as it likes.
  std::optional<double> timeout{};
  std::int64_t call = 1;  ///< which call of each graph has its inputs saved
  /// If it is given, each call is compared with eager, and the first wrong one is what is saved.
  std::optional<double> tolerance{};
};

struct Captured {
  CommandExit exit;
  ProgramRun run;
};

/// Runs the program unmodified, and saves its graphs to a bundle.
Captured capture(const CaptureOptions& options, Workspace& workspace);

}  // namespace fxr
