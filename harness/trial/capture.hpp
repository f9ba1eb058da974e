#pragma once

#include <memory>

#include "harness/base/progress.hpp"
#include "harness/formats/bundle.hpp"
#include "harness/trial/program_end.hpp"

namespace fxr {

struct CaptureOptions {
  std::vector<std::string> command;
  fs::path bundle;
  /// The longest that a step may take. If the user gave none, only compiling and running graphs
  /// is limited, since a program may do other things for as long as it likes.
  std::optional<double> timeout{};
  std::int64_t call = 1;  ///< which call of each graph has its inputs saved
  /// If it is given, each call is compared with eager, and the first wrong one is what is saved.
  std::optional<double> tolerance{};
  Environment env{};
  fs::path cwd{};
  fs::path log{};  ///< empty: the program's output goes to stderr
};

/// The user's program, running unmodified while its graphs are saved to a bundle.
class Capture {
 public:
  Capture(CaptureOptions options, Workspace& workspace);
  /// Does not block. Once it has returned a value, the bundle is complete.
  std::optional<Ending> poll();
  Ending wait();
  /// Once it has ended.
  [[nodiscard]] const ProgramEnd& end() const { return end_; }

 private:
  [[nodiscard]] bool has_hung();

  CaptureOptions options_;
  fs::path endings_;
  ProgramEnd end_;
  std::unique_ptr<Process> process_;
  std::int64_t events_ = -1;
  Stopwatch since_progress_;
  Stopwatch since_look_;
};

/// Runs the program with nothing of torch's changed, and says how it ends. Of `options` it uses
/// all but the bundle, and the time limit is for the whole run.
ProgramEnd run_plainly(const CaptureOptions& options, Workspace& workspace);

/// The files that the words of a command may name, as a script or, after -m, as a module.
std::vector<fs::path> files_named(const std::vector<std::string>& command, const fs::path& cwd);

/// `env`, with what makes the worker's hooks/watch.py run in each interpreter that it reaches.
Environment watching(Environment env);

/// Starts a user's program under watch, with `env` to say what for.
std::unique_ptr<Process> start_watched(const CaptureOptions& options, Environment env,
                                       Workspace& workspace);

}  // namespace fxr
