#pragma once

#include "harness/base/repro.hpp"
#include "harness/verdict/runner.hpp"

namespace fxr {

/// Lets one subject try its scripts for a failure that another has diagnosed.
struct ScriptJudge {
  Forwarding<Repro> trials;
  /// Runs a script as a user would. The second verdict is the suite's, which goes by what it
  /// prints.
  std::function<std::pair<Verdict, Verdict>(const Repro&)> run_fresh;
  Verdict failure;  ///< the one that is looked for
};

}  // namespace fxr
