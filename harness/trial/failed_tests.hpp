#pragma once

#include "harness/trial/program_run.hpp"

namespace fxr {

/// A test of pytest or unittest that has failed, as the worker's hooks/tests.py has noted it.
struct FailedTest {
  std::string name;
  std::string short_name{};  ///< without its file or module
  Verdict verdict{};
  std::string process{};
  std::string snapshot{};  ///< taken as it began; empty if it never did
  fs::path cwd{};
  std::int64_t began = 0;               ///< in nanoseconds since 1970
  std::optional<std::int64_t> ended{};  ///< nothing if its process has died in it
  bool compiled = true;
};

/// In the order that they began. Of several runs of one test, only the last is given.
std::vector<FailedTest> read_failed_tests(const fs::path& bundle, const ProgramRun& run);

}  // namespace fxr
