#pragma once

#include <optional>
#include <vector>

#include "harness/graph/graph.hpp"
#include "harness/graph/recording.hpp"

namespace fxr {

/// Positions in a graph's `nodes`, in increasing order.
using Positions = std::vector<std::size_t>;

/// Which kept values a cut returns, besides those that were outputs already.
enum class Expose : std::uint8_t {
  Sinks,     ///< those that have lost all their users
  Boundary,  ///< those that have lost any user
};

/// The nodes that can be kept or dropped: all but the getitems that only unpack a tuple.
Positions units(const Graph& graph, const Recording& recording);

/// The graph of only the units in `keep`. Each missing operand becomes an input with its recorded
/// value, strides and aliasing. Gives nothing if such a value was not recorded.
std::optional<Graph> cut(const Graph& graph, const Recording& recording, const Positions& keep,
                         Expose expose);

/// Removes the nodes that no output or mutation depends on, and then unused inputs.
void drop_dead_nodes(Graph& graph, const Recording& recording);

}  // namespace fxr
