#pragma once

#include "harness/process/process.hpp"

namespace fxr {

/// Keeps a command from changing files, reaching the network, and signalling other processes. It
/// reads as before. docs/programs.md says what each method covers.
class Sandbox {
 public:
  /// Finds what works here. `choice` is `auto`, `bubblewrap`, `landlock` or `off`.
  Sandbox(const std::string& choice, Workspace& workspace);

  [[nodiscard]] bool confines() const { return bubblewrap_ || landlock_; }
  /// The methods in use, for a person.
  [[nodiscard]] std::string describe() const;

  /// `command`, confined so that it writes only under `writable`.
  [[nodiscard]] std::vector<std::string> around(const std::vector<std::string>& command,
                                                const std::vector<std::string>& writable,
                                                bool gpu) const;
  /// How such a command ended, given how the whole did.
  [[nodiscard]] Exit unwrap(Exit exit) const;

 private:
  [[nodiscard]] bool works(Workspace& workspace) const;

  bool bubblewrap_ = false;
  bool landlock_ = false;
};

}  // namespace fxr
