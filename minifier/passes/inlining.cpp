#include "harness/graph/inline.hpp"
#include "minifier/passes/passes.hpp"

namespace fxr {

Proposals propose_inlining(const State& state, TensorStore& /*store*/) {
  const Graph& graph = state.program.graph;
  Proposals proposals;
  for (std::ptrdiff_t position = 0; position < std::ssize(graph.nodes); ++position) {
    for (const auto& arg : graph.nodes[position].args) {
      const Graph* body = arg.is(Arg::Kind::Body) ? graph.body(arg.text) : nullptr;
      if (body == nullptr) continue;
      proposals.push_back(changing(state, [position, body](Program& program) {
        return inline_body(program.graph, position, *body);
      }));
    }
  }
  return proposals;
}

}  // namespace fxr
