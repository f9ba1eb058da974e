#pragma once

#include <string>
#include <vector>

namespace fxr {

struct BisectOptions {
  std::vector<std::string> pythons{};  ///< empty: that of the settings
  bool install = false;
  bool prereleases = false;
  std::string oldest{};  ///< bounds on what is installed; either may be empty
  std::string newest{};
  std::string installer = "auto";
};

}  // namespace fxr
