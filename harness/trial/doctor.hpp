#pragma once

#include "harness/config/settings.hpp"

namespace fxr {

struct MachineCheck {
  std::string name;
  std::string status;  ///< `ok`, `warning`, `missing`, or `not run`
  std::string found;
  std::string advice{};
};

/// Checks Python, torch, the compiler, the vector ISA and the GPU, by using them.
std::vector<MachineCheck> check_machine(const Settings& settings);

}  // namespace fxr
