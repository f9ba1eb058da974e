#pragma once

#include "cli/workflows/bisect/interpreter.hpp"

namespace fxr {

/// The user's own pip or uv, run with the index settings that it finds for itself.
class Installer {
 public:
  /// `tool` is `pip`, `uv`, or `auto` for the one that manages `base`. Throws Unavailable.
  Installer(const std::string& tool, PythonFacts base, Workspace& workspace);

  /// The versions of torch from `oldest` on that the index has for this Python, newest first and
  /// one build of each. Throws Unavailable if the index cannot be read.
  std::vector<std::string> releases(const std::string& oldest, bool prereleases);
  /// Puts that torch and all that it needs in `target`. Throws Unavailable.
  void install(const std::string& version, const fs::path& target, const fs::path& scratch);

  [[nodiscard]] const PythonFacts& base() const { return base_; }
  [[nodiscard]] std::string name() const { return uv_ ? "uv" : "pip"; }

 private:
  std::vector<std::string> listed_by_pip(bool prereleases);
  std::vector<std::string> listed_by_uv(const std::string& oldest, bool prereleases);
  [[nodiscard]] std::vector<std::string> command(const std::vector<std::string>& words,
                                                 bool prereleases) const;

  PythonFacts base_;
  Workspace& workspace_;
  bool uv_;
};

}  // namespace fxr
