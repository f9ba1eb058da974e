#include "harness/graph/promises.hpp"

#include <algorithm>

namespace fxr {

Promises promises_of(const Graph& graph) {
  Promises promises;
  std::size_t position = 0;
  for (const auto& input : graph.inputs) {
    if (input.role == Input::Role::Constant) continue;
    if (input.is_static) promises.static_inputs.push_back(position);
    ++position;
  }
  std::unordered_set<std::string> kept;
  for (const auto& node : graph.nodes) {
    if (node.keeps_strides) kept.insert(node.name);
  }
  for (position = 0; position < graph.outputs.size(); ++position) {
    if (kept.contains(graph.outputs[position].text)) promises.visible_outputs.push_back(position);
  }
  return promises;
}

void set_promises(Graph& graph, const Promises& promises) {
  const std::unordered_set fixed(promises.static_inputs.begin(), promises.static_inputs.end());
  std::size_t position = 0;
  for (auto& input : graph.inputs)
    input.is_static = input.role != Input::Role::Constant && fixed.contains(position++);
  std::unordered_set<std::string> kept;
  for (const auto at : promises.visible_outputs) {
    if (at < graph.outputs.size()) kept.insert(graph.outputs[at].text);
  }
  for (auto& node : graph.nodes) node.keeps_strides = kept.contains(node.name);
}

}  // namespace fxr
