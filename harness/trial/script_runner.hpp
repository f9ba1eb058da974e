#pragma once

#include "harness/trial/installation.hpp"

namespace fxr {

/// Runs written repros, each in an interpreter of its own that has none of the worker's hooks.
class ScriptRunner {
 public:
  explicit ScriptRunner(Installation& installation)
      : installation_(installation), endings_(installation.workspace().new_folder("endings")) {}

  /// Starts the next interpreter now. Most of a repro's time goes to its opening imports, which
  /// are the same for every graph like this one.
  void expect(const Runnable& like);
  /// Runs `folder`/repro.py, which was written for `runnable`.
  Verdict run(const Runnable& runnable, const fs::path& folder, double timeout);

 private:
  [[nodiscard]] Launch launch_for(const Runnable& runnable) const;

  Installation& installation_;
  std::unique_ptr<Process> standby_;
  Descriptor orders_;
  Environment standby_env_;
  fs::path endings_;
};

}  // namespace fxr
