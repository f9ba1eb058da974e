#pragma once

#include "harness/cudagraph/runtime.hpp"

namespace fxr {

using ScenarioTest = std::function<bool(const Scenario&)>;

/// Removes steps, repeats, graph outputs and graph ops while `still_fails` holds, until no single
/// one can go. Only scenarios that can be planned are tested. `on_best` sees each success.
Scenario reduce_scenario(Scenario scenario, const ScenarioTest& still_fails,
                         const std::function<void(const Scenario&)>& on_best);

struct ScenarioResult {
  CheckReport report;  ///< of the reduced scenario; with no findings, there was nothing to reduce
  Scenario before;
  Scenario after;
  std::size_t trials = 0;
  bool verified = false;
};

/// Writes scenario.yaml, repro.py, report.md and case.yaml to `folder`.
ScenarioResult minify_scenario(const Scenario& scenario, const fs::path& folder, Lab& lab);

std::size_t count_ops(const Scenario& scenario);

}  // namespace fxr
