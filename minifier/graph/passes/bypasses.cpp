#include <set>

#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

void bypass(Graph& graph, std::ptrdiff_t position, const std::string& operand) {
  const auto name = graph.nodes[position].name;
  graph.nodes.erase(graph.nodes.begin() + position);
  substitute(graph, {{name, Arg::ref(operand)}});
}

std::set<std::string> distinct_operands(const Node& node) {
  const auto operands = node.operands();
  return {operands.begin(), operands.end()};
}

}  // namespace

GraphProposals propose_bypasses(const State& state, TensorStore& /*store*/) {
  const Graph& graph = state.runnable.graph;
  GraphProposals proposals;
  // Shapes may differ: eager rejects at little cost the candidates in which that matters.
  for (auto position = std::ssize(graph.nodes); position-- > 0;) {
    const Node& node = graph.nodes[position];
    for (const auto& operand : distinct_operands(node)) {
      if (state.recording.tensor(node.name) == nullptr ||
          state.recording.tensor(operand) == nullptr)
        continue;
      proposals.push_back(changing(state, [&state, position, operand](Runnable& runnable) {
        bypass(runnable.graph, position, operand);
        drop_dead_nodes(runnable.graph, state.recording);
        return !runnable.graph.nodes.empty();
      }));
    }
  }
  for (std::size_t index = 0; index < graph.bodies.size(); ++index) {
    for (auto position = std::ssize(graph.bodies[index].nodes); position-- > 0;) {
      for (const auto& operand : distinct_operands(graph.bodies[index].nodes[position])) {
        proposals.push_back(changing(state, [index, position, operand](Runnable& runnable) {
          bypass(runnable.graph.bodies[index], position, operand);
          drop_unused(runnable.graph);
          return true;
        }));
      }
    }
  }
  return proposals;
}

}  // namespace fxr
