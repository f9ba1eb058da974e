#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/topology.hpp"

namespace fxr {

GraphProposals propose_halves(const State& state, TensorStore& /*store*/) {
  const Positions all = units(state.runnable.graph, state.recording);
  if (all.size() < 4) return {};
  const std::size_t half = (all.size() + 1) / 2;
  return {keeping(state, slice(all, 0, half)), keeping(state, slice(all, all.size() - half, half)),
          keeping(state, slice(all, all.size() / 4, half))};
}

}  // namespace fxr
