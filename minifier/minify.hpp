#pragma once

#include "harness/trial/lab.hpp"
#include "minifier/culprit.hpp"
#include "minifier/result.hpp"

namespace fxr {

struct MinifyOptions {
  std::string input;  ///< for messages
  fs::path folder;
  bool guard_all = false;      ///< as in Hunt
  bool only_overruns = false;  ///< as in Hunt
  bool resume = false;
  std::string
      test_command{};         ///< a shell command that decides what fails, in place of the compiler
  fs::path program_folder{};  ///< where a program runs; empty: here
  Stopwatch clock{};          ///< since the command began
};

/// Finds the graph of `loaded` that fails, reduces it, and verifies and explains the result. The
/// best so far is in the folder throughout. If nothing fails, the result's verdict says why, and
/// no repro is written.
Result minify(const Loaded& loaded, const MinifyOptions& options, Lab& lab);

}  // namespace fxr
