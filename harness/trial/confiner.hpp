#pragma once

#include "harness/process/sandbox.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {

/// Makes the launches of the user's code that are not its one real run.
class Confiner {
 public:
  /// Throws Unavailable if nothing can confine a command here, unless the user has accepted that.
  Confiner(Installation& installation, bool wants_gpu);

  /// A worker, whose forks each prepare their own confinement. It gets `env`, and not `unset`.
  [[nodiscard]] Launch parent(const Environment& env = {},
                              const std::vector<std::string>& unset = {}) const;
  /// As parent(), for another program that forks its jobs.
  [[nodiscard]] Launch forking(Launch launch) const;
  /// A command that runs by itself. It may also write to `writable`.
  [[nodiscard]] Launch alone(Launch launch, const std::vector<std::string>& writable = {}) const;
  /// How the command of such a launch ended, given how the launch did.
  [[nodiscard]] Exit unwrap(Exit exit) const { return sandbox_.unwrap(exit); }

  [[nodiscard]] bool uses_gpu() const { return gpu_; }
  [[nodiscard]] bool confines() const { return sandbox_.confines(); }
  /// Whether the launches have their own value of this variable.
  static bool sets(std::string_view variable);

 private:
  [[nodiscard]] Launch confined(Launch launch, Sandbox::Rights rights) const;

  Workspace& workspace_;
  Launch worker_;
  Sandbox sandbox_;
  std::vector<std::string> caches_;
  bool gpu_ = false;
};

}  // namespace fxr
