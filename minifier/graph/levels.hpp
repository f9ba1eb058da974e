#pragma once

#include "harness/formats/loaded.hpp"
#include "harness/verdict/target.hpp"
#include "minifier/graph/pass.hpp"

/// Following a failure between a torch-level graph and the ATen graphs that it is lowered to.
namespace fxr {

/// The one of `graphs`, which a trial of `above` saved, that fails as `above` does.
std::optional<State> lower_failure(const State& above, Loaded graphs, const Filter& filter,
                                   GraphRunner& runner);

/// The part of the torch-level graph `above` that the ATen ops of `below` came from, or else the
/// whole of it, if that fails as `below` does. `timeout` is as in TrialOptions.
std::optional<State> lift_failure(const Failing<Runnable>& below, State above, const Filter& filter,
                                  double timeout, GraphRunner& runner, TensorStore& store);

/// Whether some of these ATen ops may stand for the same torch-level op.
bool may_be_shorter_above(const Graph& graph);

}  // namespace fxr
