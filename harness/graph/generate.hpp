#pragma once

#include "harness/graph/graph.hpp"
#include "harness/graph/recording.hpp"
#include "harness/graph/store.hpp"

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

/// Gives the counts of a `repeat_interleave`, where they have no saved data, the sum that it
/// expects.
void fill_repeats(Graph& graph, TensorStore& store);

/// The values that the graph uses as the state of a random generator.
NameSet rng_states(const Graph& graph);
/// Gives such a tensor the length that the generator of the CPU, or else of a GPU, needs.
void fit_rng_state(Input& input, bool on_cpu);

}  // namespace fxr
