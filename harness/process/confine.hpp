#pragma once

#include <string>
#include <vector>

/// What runs between fxreduce and a confined command: `fxreduce --confine RULES COMMAND...`.
namespace fxr {

inline constexpr const char* kConfineFlag = "--confine";

struct Confinement {
  std::vector<std::string> writable{};
  bool landlock = false;     ///< otherwise the mounts must be read-only already
  bool own_network = false;  ///< it is in a network namespace, so its loopback is its own
  bool gpu = false;
};

/// The version of Landlock in this kernel; 0 if there is none.
int landlock_version();

/// The words to put before a command.
std::vector<std::string> confining_words(const Confinement& confinement);

/// Takes the words after kConfineFlag. Returns only by throwing Unavailable.
[[noreturn]] void confine_and_run(const std::vector<std::string>& words);

}  // namespace fxr
