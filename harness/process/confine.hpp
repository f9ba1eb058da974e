#pragma once

#include <string>
#include <vector>

/// What runs between fxreduce and a confined command: `fxreduce --confine RULES COMMAND...`.
namespace fxr {

inline constexpr const char* kConfineFlag = "--confine";
/// `fxreduce --cover RULES LAYERS FOLDER` gives its parent, which has just made itself a mount
/// namespace and works in FOLDER, a copy-on-write view. It prints the folders that are covered.
inline constexpr const char* kCoverFlag = "--cover";

struct Confinement {
  std::vector<std::string> writable{};
  bool namespaces = false;  ///< it is to make its own, with read-only mounts
  bool read_only = false;   ///< the mounts end up read-only, and the network is its own loopback
  bool landlock = false;
  bool view = false;  ///< it can be given a copy-on-write view
  /// Where the changes go that it makes in its view. If this is empty, the command is a parent
  /// whose forks each ask for a view, with the rules in FXREDUCE_VIEW.
  std::string layers{};
  std::string folder{};  ///< where the user's program works
  bool gpu = false;
};

/// The version of Landlock in this kernel; 0 if there is none.
int landlock_version();

/// The words to put before a command.
std::vector<std::string> confining_words(const Confinement& confinement);

/// Each takes the words after its flag, and throws Unavailable if the kernel refuses.
[[noreturn]] void confine_and_run(const std::vector<std::string>& words);
void cover_for_parent(const std::vector<std::string>& words);

/// Throws Unavailable with errno's text unless a system call is `done`.
void require_done(bool done, const char* what);

}  // namespace fxr
