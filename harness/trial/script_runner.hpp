#pragma once

#include <set>

#include "harness/trial/installation.hpp"

namespace fxr {

/// `launch` as one of standby.py, which imports torch's compiler and forks a process for each
/// script.
Launch as_standby(Launch launch, const std::string& python);
/// The variables under which a repro is verified. It says in `endings` how it has ended.
Environment verifying(const fs::path& endings, const Json& facts);
/// Has a standby run the repro.py of the job's folder. `facts` are those of a worker.
Json standby_request(const Environment& env, const Json& facts);

/// Runs written repros, each in a process of its own that has none of the worker's hooks.
class ScriptRunner {
 public:
  explicit ScriptRunner(Installation& installation)
      : installation_(installation), endings_(installation.workspace().new_folder("endings")) {}
  ~ScriptRunner();
  ScriptRunner(const ScriptRunner&) = delete;
  ScriptRunner& operator=(const ScriptRunner&) = delete;

  /// Starts an interpreter that makes a repro's opening imports, and nothing else. Most of a
  /// repro's time goes to those, so scripts for graphs like this one are forked from it.
  void expect(const Runnable& like);
  /// Runs `folder`/repro.py, which was written for `runnable`. One at a time.
  Verdict run(const Runnable& runnable, const fs::path& folder, double timeout);

 private:
  [[nodiscard]] Launch launch_for(const Runnable& runnable) const;
  [[nodiscard]] Launch standby_for(const Runnable& runnable) const;

  Installation& installation_;
  std::optional<Launch> standby_;
  std::set<std::string> seen_;  ///< digests of the scripts that have run
  fs::path endings_;
};

}  // namespace fxr
