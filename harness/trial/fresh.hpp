#pragma once

#include "harness/trial/lab.hpp"

namespace fxr {

/// Runs written repros, each in an interpreter of its own that has none of the worker's hooks.
class FreshRuns {
 public:
  explicit FreshRuns(Lab& lab) : lab_(lab) {}

  /// Starts the next interpreter now. Most of a repro's time goes to its opening imports, which
  /// are the same for every program like this one.
  void expect(const Program& like);
  /// Runs `folder`/repro.py, which was written for `program`.
  Ended run(const Program& program, const fs::path& folder, double timeout);

 private:
  [[nodiscard]] Launch launch_for(const Program& program) const;

  Lab& lab_;
  std::unique_ptr<Process> standby_;
  Descriptor orders_;
  Environment standby_env_;
};

}  // namespace fxr
