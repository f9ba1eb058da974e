#include <memory>

#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/topology.hpp"

namespace fxr {

GraphProposals propose_chunks(const State& state, TensorStore& /*store*/) {
  const auto all = std::make_shared<Positions>(units(state.runnable.graph, state.recording));
  GraphProposals proposals;
  for (std::size_t width = all->size() / 4; width >= 2; width /= 2) {
    // Nothing depends on the end of a graph, so that is the likeliest part to be spare.
    for (std::size_t end = all->size(); end >= width; end -= width) {
      proposals.push_back({.make = [&state, all, end, width] {
        return keeping(state, without(*all, end - width, width)).make();
      }});
    }
  }
  return proposals;
}

}  // namespace fxr
