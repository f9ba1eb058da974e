#pragma once

#include "harness/graph/graph.hpp"

/// Replaces higher-order ops by their sub-graphs. After a false result the graph is unusable.
namespace fxr {

/// Puts `body` in the place of the node at `position`, which passes it its operands.
bool inline_body(Graph& graph, std::ptrdiff_t position, Graph body);

/// Replaces each custom autograd.Function by the ops of its forward, so that autograd derives
/// their backward. False if there is none.
bool inline_autograd_functions(Graph& graph);

}  // namespace fxr
