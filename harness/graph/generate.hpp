#pragma once

#include "harness/graph/graph.hpp"
#include "harness/graph/recording.hpp"

/// Values for the inputs that a file gave no data for.
namespace fxr {

/// How many of the graph's inputs have no data.
std::size_t count_guessed(const Graph& graph);

/// Gives each such input its own seed, and each integer one a range in which the indices and
/// divisors that come from it are valid. `shapes` supplies the sizes of intermediate values; where
/// one is unknown the range is narrow. Returns whether any range changed.
bool choose_fills(Graph& graph, std::int64_t seed, const Recording& shapes);

/// Sets every such integer or bool input to `value`. Returns whether there is one.
bool fill_integers(Graph& graph, std::int64_t value);

/// The values that the graph uses as the state of a random generator.
NameSet rng_states(const Graph& graph);

}  // namespace fxr
