#include <memory>

#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/topology.hpp"

namespace fxr {

GraphProposals propose_single_ops(const State& state, TensorStore& /*store*/) {
  const auto all = std::make_shared<Positions>(units(state.runnable.graph, state.recording));
  GraphProposals proposals;
  // Whether the op's operands become outputs decides what is fused, so both ways are tried.
  for (const Expose expose : {Expose::Sinks, Expose::Boundary}) {
    for (std::size_t index = all->size(); index-- > 0;) {
      proposals.push_back({.make = [&state, all, index, expose] {
        return keeping(state, without(*all, index, 1), expose).make();
      }});
    }
  }
  return proposals;
}

}  // namespace fxr
