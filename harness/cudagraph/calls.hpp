#pragma once

#include "harness/cudagraph/scenario.hpp"
#include "harness/formats/loaded.hpp"

namespace fxr {

/// The calls of a captured program's CUDA graphs, as a scenario with the program's own graphs.
/// `log` is what the worker's capture/calls.py wrote. The scenario ends before the first call that
/// it cannot model, and is nothing if that is the first. If the log ends outside any call, each
/// output that is still held is then read.
std::optional<Scenario> scenario_of_calls(std::string_view log, const Loaded& graphs);

/// The same for the process of a bundle that made the last call.
std::optional<Scenario> scenario_in_bundle(const fs::path& bundle, const Loaded& graphs);

}  // namespace fxr
