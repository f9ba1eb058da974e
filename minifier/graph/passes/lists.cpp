#include "harness/base/text.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

/// The length of the node's first list of several tensors; 0 if it has none.
std::ptrdiff_t list_length(const Node& node) {
  const auto found = std::ranges::find_if(node.args, [](const Arg& arg) {
    return arg.is_sequence() && arg.items.size() > 1 && arg.items[0].is(Arg::Kind::Ref);
  });
  return found == node.args.end() ? 0 : std::ssize(found->items);
}

}  // namespace

GraphProposals propose_shorter_lists(const State& state, TensorStore& /*store*/) {
  GraphProposals proposals;
  const auto& nodes = state.runnable.graph.nodes;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const auto length = list_length(nodes[at]);
    const bool takes_any_number =
        contains_any(nodes[at].op_name(), {"foreach", "fused", "cat", "stack"});
    for (auto width = takes_any_number ? length / 2 : 0; width > 0; width /= 2) {
      for (auto end = length; end >= width; end -= width) {
        proposals.push_back(changing(state, [=](Runnable& runnable) {
          // The lists of a foreach op go in step.
          for (Arg& arg : runnable.graph.nodes[at].args) {
            if (arg.is_sequence() && std::ssize(arg.items) == length)
              arg.items.erase(arg.items.begin() + end - width, arg.items.begin() + end);
          }
          drop_unused(runnable.graph);
          return true;
        }));
      }
    }
  }
  return proposals;
}

}  // namespace fxr
