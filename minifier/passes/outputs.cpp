#include "minifier/passes/passes.hpp"

namespace fxr {

Proposals propose_outputs(const State& state, TensorStore& /*store*/) {
  Proposals proposals;
  for (auto index = std::ssize(state.program.graph.outputs); index-- > 0;) {
    proposals.push_back(changing(state, [&state, index](Program& program) {
      program.graph.outputs.erase(program.graph.outputs.begin() + index);
      drop_dead_nodes(program.graph, state.recording);
      return !program.graph.nodes.empty();
    }));
  }
  return proposals;
}

}  // namespace fxr
