#pragma once

#include "harness/process/confine.hpp"
#include "harness/process/process.hpp"

namespace fxr {

/// Keeps a command from changing files, reaching the network, and signalling other processes. It
/// reads as before. docs/programs.md says what each method covers.
class Sandbox {
 public:
  /// What a command may do.
  struct Rights {
    std::vector<std::string> writable{};
    bool gpu = false;
    /// For what it changes in its copy-on-write view, if the machine allows one. Empty for a parent
    /// whose forks each get their own.
    fs::path layers{};
    fs::path folder{};  ///< where the user's program works, which that view must cover
  };

  /// Finds what works here. `choice` is `auto`, `bubblewrap`, `landlock` or `off`.
  Sandbox(const std::string& choice, Workspace& workspace);

  [[nodiscard]] bool confines() const { return method_.read_only || method_.landlock; }
  /// The methods in use, for a person.
  [[nodiscard]] std::string describe() const;

  /// `command`, confined.
  [[nodiscard]] std::vector<std::string> around(const std::vector<std::string>& command,
                                                const Rights& rights) const;
  /// How such a command ended, given how the whole did.
  [[nodiscard]] Exit unwrap(Exit exit) const;

 private:
  [[nodiscard]] bool uses_bubblewrap() const { return method_.read_only && !method_.namespaces; }
  [[nodiscard]] std::vector<std::string> bubblewrap_words(const Rights& rights) const;
  [[nodiscard]] bool works(Workspace& workspace) const;

  Confinement method_;
};

}  // namespace fxr
