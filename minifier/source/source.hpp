#pragma once

#include <map>

#include "harness/base/files.hpp"

namespace fxr {

/// A Python program in one file. It runs from any folder, with no arguments.
struct Source {
  std::string text;
  std::map<std::string, fs::path> files{};  ///< data that it may read from beside it, by name
  int lifts = 0;                            ///< how often it has been written anew from its state
};

}  // namespace fxr
