#pragma once

#include "harness/cudagraph/scenario.hpp"

namespace fxr {

/// A graph as one call runs it. A graph that caches has two forms: one that returns the values to
/// be cached after its own outputs, and one that takes them after its own arguments.
struct PlannedGraph {
  std::string name;
  Graph graph;
  std::vector<std::size_t> used_arguments;  ///< which of a step's arguments its inputs are

  /// The value whose memory `value` shares, through any number of views.
  [[nodiscard]] std::string base_of(std::string value) const;
  /// The argument that an output is a view of, if any. Such an output is not in the graph's pool.
  [[nodiscard]] std::optional<std::size_t> aliased_argument(std::size_t output) const;
  /// The arguments that a gradient of an output can flow back to.
  [[nodiscard]] std::vector<std::size_t> differentiated_arguments(std::size_t output) const;
  /// The position of the node that gives an output, if it is not an argument.
  [[nodiscard]] std::optional<std::size_t> producer(std::size_t output) const;
};

/// One step as it is executed: never a Repeat, and with caches passed as variables.
struct Op {
  Step step;
  std::size_t graph = 0;  ///< of a call
  std::int64_t round = 0;
};

struct Plan {
  std::vector<PlannedGraph> graphs;
  std::vector<Op> ops;
};

/// Unrolls repeats and rounds. Each round starts with no variables but inputs and caches. Throws
/// InputError for a name that is not defined, or a call that does not fit its graph.
Plan make_plan(const Scenario& scenario);

bool has_cache(const Graph& graph);
/// Whether a variable of a plan holds a graph's cached value.
bool is_cache_variable(std::string_view name);

}  // namespace fxr
