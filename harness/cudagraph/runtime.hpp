#pragma once

#include "harness/cudagraph/findings.hpp"
#include "harness/cudagraph/scenario.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {

/// What `runtime: auto` means here: the real trees if there is a GPU, else the model.
std::string choose_runtime(Installation& installation);

/// Runs the scenario once, in isolation, and judges each invariant. Findings have no remedies yet.
/// Throws Unavailable if this machine lacks the runtime.
CheckReport run_scenario(const Scenario& scenario, const std::string& runtime,
                         Installation& installation);

/// The two halves of that, for a runtime other than the model.
Job scenario_job(const Scenario& scenario, const std::string& runtime, Installation& installation);
CheckReport judge_scenario(const Scenario& scenario, const std::string& runtime,
                           const FinishedJob& ended);

}  // namespace fxr
