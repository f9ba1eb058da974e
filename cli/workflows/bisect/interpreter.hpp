#pragma once

#include <vector>

#include "harness/process/workspace.hpp"

namespace fxr {

/// What an interpreter says of itself, without importing torch.
struct PythonFacts {
  std::string python;
  std::string torch;               ///< the version that it would import; empty if there is none
  std::string abi;                 ///< which wheels fit it
  std::string library;             ///< site-packages, relative to a virtual environment
  std::vector<std::string> sites;  ///< where its packages are
  bool has_pip = false;
  bool made_by_uv = false;
};

/// Throws Unavailable if it does not run.
PythonFacts describe_python(const std::string& python, Workspace& workspace);

}  // namespace fxr
