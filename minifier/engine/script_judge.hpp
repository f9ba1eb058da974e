#pragma once

#include "harness/base/repro.hpp"
#include "harness/verdict/runner.hpp"

namespace fxr {

/// Lets one subject try its scripts for a failure that another has diagnosed.
class ScriptJudge : public Runner<Repro> {
 public:
  /// Runs it as a user would. The second verdict is the suite's, which goes by what it prints.
  virtual std::pair<Verdict, Verdict> run_fresh(const Repro& repro) = 0;
  /// The failure that is looked for.
  [[nodiscard]] virtual const Verdict& failure() const = 0;
};

}  // namespace fxr
