#pragma once

#include <map>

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

  [[nodiscard]] Source with_text(std::string other) const {
    return {std::move(other), files, lifts, has_variables, runs_to_end};
  }
};

}  // namespace fxr
