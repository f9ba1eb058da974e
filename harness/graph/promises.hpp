#pragma once

#include "harness/graph/graph.hpp"

namespace fxr {

/// What AOTAutograd tells Inductor about a graph's inputs and outputs, by their positions.
struct Promises {
  std::vector<std::size_t> static_inputs{};  ///< counted among those that a caller passes
  std::vector<std::size_t> visible_outputs{};
};

Promises promises_of(const Graph& graph);
/// Replaces those that the graph has.
void set_promises(Graph& graph, const Promises& promises);

}  // namespace fxr
