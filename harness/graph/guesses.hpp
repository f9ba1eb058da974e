#pragma once

#include "harness/graph/graph.hpp"
#include "harness/graph/recording.hpp"

namespace fxr {

/// Other values for the guesses that lead to the node at which `recording` ends, the
/// likeliest first. They come from the sizes and numbers that this node works with.
std::vector<Guess> other_guesses(const Graph& graph, const Recording& recording);

/// Returns false, and leaves the graph unfit for use, if some size cannot be worked out from it.
bool apply_guess(const Guess& guess, Graph& graph);

/// Fills the floats that have no saved data, and that lead to that node, with ones, which are valid
/// as probabilities and scales. Returns whether there were any.
bool fill_failing_floats(Graph& graph, const Recording& recording);

/// `n = 8, u0 = 3`, for all that was guessed of the graph's inputs.
std::string describe_guesses(const Graph& graph);

}  // namespace fxr
