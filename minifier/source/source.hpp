#pragma once

#include <map>
#include <set>

#include "harness/base/files.hpp"

namespace fxr {

/// A Python program in one file. It runs from any folder, with no arguments.
struct Source {
  std::string text;
  std::map<std::string, fs::path> files{};  ///< data that it may read from beside it, by name
  int lifts = 0;                            ///< how often it has been written anew from its state
  /// It is given the variables of the program's launcher, whose values are never written into it.
  bool has_variables = false;
  bool runs_to_end = false;  ///< it is not the user's program, so it makes other calls
  std::map<std::string, std::string> old_names{};  ///< the user's, for each that is made up
  /// The user's words that it no longer has, and those in their place. A message may quote either.
  std::set<std::string> replaced_words{};
  /// The functions and classes that were lifted into it from an installed library.
  std::set<std::string> library_names{};
  /// The line that stands for the failed check of a test, as it has just been lifted.
  std::string check{};

  [[nodiscard]] Source with_text(std::string other) const {
    Source changed = *this;
    changed.text = std::move(other);
    return changed;
  }
};

}  // namespace fxr
