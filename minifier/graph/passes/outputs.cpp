#include "minifier/graph/passes/passes.hpp"

namespace fxr {

GraphProposals propose_outputs(const State& state, TensorStore& /*store*/) {
  GraphProposals proposals;
  for (auto index = std::ssize(state.runnable.graph.outputs); index-- > 0;) {
    proposals.push_back(changing(state, [&state, index](Runnable& runnable) {
      runnable.graph.outputs.erase(runnable.graph.outputs.begin() + index);
      drop_dead_nodes(runnable.graph, state.recording);
      return !runnable.graph.nodes.empty();
    }));
  }
  return proposals;
}

}  // namespace fxr
