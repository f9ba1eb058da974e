#include "harness/graph/inline.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {

GraphProposals propose_inlining(const State& state, TensorStore& /*store*/) {
  const Graph& graph = state.runnable.graph;
  GraphProposals proposals;
  for (std::ptrdiff_t position = 0; position < std::ssize(graph.nodes); ++position) {
    for (const auto& arg : graph.nodes[position].args) {
      const Graph* body = arg.is(Arg::Kind::Body) ? graph.body(arg.text) : nullptr;
      if (body == nullptr) continue;
      proposals.push_back(changing(state, [position, body](Runnable& runnable) {
        return inline_body(runnable.graph, position, *body);
      }));
    }
  }
  return proposals;
}

}  // namespace fxr
