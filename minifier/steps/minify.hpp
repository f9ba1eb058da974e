#pragma once

#include "harness/trial/installation.hpp"
#include "minifier/report/result.hpp"

namespace fxr {

/// What to minify: a file, a scenario's text, or a program.
struct MinifyInput {
  std::string file{};
  std::size_t graph = 0;  ///< which graph of the file, from 1; 0: any
  std::vector<std::string> command{};
  fs::path cwd{};      ///< where the command runs; empty: here
  bool check = false;  ///< the command's failure is its first stale read, as `check` finds it
  /// If this is not empty, the command has had its real run, and so runs only confined. This is
  /// the exception that it must end with.
  std::string already_raised{};
  /// The command only makes a saved call again. It is confined, its calls are compared with eager,
  /// and no workaround is sought.
  bool is_replay = false;
  std::string symptom{};   ///< what --for names, which then is the failure
  bool verbose = false;    ///< each step is told of
  bool takes_all = false;  ///< each failure reads its own graphs, so the run reads none
};

struct MinifyOptions {
  fs::path folder;
  bool resume = false;
  std::string test_command{};  ///< a shell command that decides what fails
};

/// Observes the input, chooses a subject, and reduces that. The best result so far is in the folder
/// throughout. If nothing fails, the result says why, and no repro is written.
Result minify(const MinifyInput& input, const MinifyOptions& options, Installation& installation);

}  // namespace fxr
