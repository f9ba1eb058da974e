#pragma once

#include "minifier/calls/passes/passes.hpp"
#include "minifier/calls/runner.hpp"
#include "minifier/engine/script_judge.hpp"
#include "minifier/engine/test_command.hpp"

namespace fxr {

inline constexpr const char* kScenarioName = "scenario.yaml";

/// Graphs, and the calls, marks, backward passes and reads between them.
class CallsSubject : public Subject<Scenario> {
 public:
  Size size(const Scenario& scenario) override { return {scenario.size(), "step"}; }
  bool is_valid(const Scenario& scenario) override;
  std::vector<Pass<Scenario>> passes() override { return scenario_passes(); }
  PrivateParts private_parts(const Scenario& scenario) override;
  Repro repro(const Failing<Scenario>& failing) override;
};

/// A scenario whose failure is a finding of `check`.
class FindingSubject : public CallsSubject {
 public:
  FindingSubject(const std::string& runtime, const Filter& filter, Installation& installation)
      : runtime_(runtime), installation_(installation), runner_(runtime, filter, installation) {}

  std::string key(const Scenario& scenario) override;
  ScenarioRunner& runner() override { return runner_; }
  /// On a GPU the script itself must fail. Elsewhere it must show a stale read under the checker.
  Verdict run_repro(const Failing<Scenario>& failing) override;

 private:
  std::string runtime_;
  Installation& installation_;
  ScenarioRunner runner_;
};

/// A scenario whose script fails as a program did.
class ReplaySubject : public CallsSubject {
 public:
  explicit ReplaySubject(ScriptJudge& judge)
      : judge_(judge), runner_(by_repro(*this, judge.trials)) {}

  std::string key(const Scenario& scenario) override;
  Runner<Scenario>& runner() override { return runner_; }
  Verdict run_repro(const Failing<Scenario>& failing) override;

  /// The signature that the suite will see, of the last script that failed in a fresh interpreter.
  std::string printed_signature;

 private:
  ScriptJudge& judge_;
  Forwarding<Scenario> runner_;
};

std::size_t count_ops(const Scenario& scenario);

}  // namespace fxr
