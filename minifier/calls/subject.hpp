#pragma once

#include "minifier/calls/passes.hpp"
#include "minifier/calls/runner.hpp"

namespace fxr {

inline constexpr const char* kScenarioName = "scenario.yaml";

/// Graphs, and the calls, marks, backward passes and reads between them.
class ScenarioSubject : public Subject<Scenario> {
 public:
  ScenarioSubject(const std::string& runtime, const Filter& filter, Installation& installation)
      : runtime_(runtime), installation_(installation), runner_(runtime, filter, installation) {}

  std::string key(const Scenario& scenario) override;
  Size size(const Scenario& scenario) override { return {scenario.size(), "step"}; }
  bool is_valid(const Scenario& scenario) override;
  std::vector<Pass<Scenario>> passes() override { return scenario_passes(); }
  ScenarioRunner& runner() override { return runner_; }
  Repro repro(const Failing<Scenario>& failing) override;
  /// On a GPU the script itself must fail. Elsewhere it must show a stale read under the checker.
  Verdict run_repro(const Failing<Scenario>& failing) override;

 private:
  std::string runtime_;
  Installation& installation_;
  ScenarioRunner runner_;
};

}  // namespace fxr
