#pragma once

#include "harness/formats/loaded.hpp"
#include "minifier/oracle.hpp"

/// Following a failure between a torch-level graph and the ATen graphs that it is lowered to.
namespace fxr {

/// The one of `graphs`, which a trial of `above` saved, that fails as `above` does.
std::optional<State> lower_failure(const State& above, Loaded graphs, const Filter& filter,
                                   Runner& runner);

/// The part of the torch-level graph `above` that the ATen ops of `below` came from, or else the
/// whole of it, if that fails as `below` does. `timeout` is as in TrialOptions.
std::optional<State> lift_failure(const State& below, State above, const Filter& filter,
                                  double timeout, Runner& runner, TensorStore& store);

/// Whether some of these ATen ops may stand for the same torch-level op.
bool may_be_shorter_above(const State& below);

}  // namespace fxr
