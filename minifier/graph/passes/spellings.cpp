#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

/// The functions that Dynamo records under the names of their native modules.
std::optional<std::string> public_function(const std::string& target) {
  for (const auto& [native, known] :
       std::map<std::string, std::string>{{"torch._C._nn.", "torch.nn.functional."},
                                          {"torch._C._linalg.linalg_", "torch.linalg."},
                                          {"torch._C._fft.fft_", "torch.fft."},
                                          {"torch._C._special.special_", "torch.special."},
                                          {"torch.ops.aten.linalg_", "torch.linalg."},
                                          {"torch.ops.aten.special_", "torch.special."}}) {
    if (target.starts_with(native))
      return known + std::string(split(std::string_view(target).substr(native.size()), '.')[0]);
  }
  return std::nullopt;
}

bool is_usual_keyword(const std::pair<std::string, Arg>& keyword) {
  const auto value = to_python(keyword.second);
  return one_of(keyword.first + "=" + value,
                {"layout=torch.strided", "pin_memory=False", "requires_grad=False",
                 "device=torch.device(\"cpu\")"});
}

Node as_subscript(Node node) {
  node.args.resize(5);
  Arg index = Arg::of(Arg::Kind::Tuple,
                      std::vector(std::clamp<std::int64_t>(node.args[1].integer, 0, kMaxRank),
                                  Arg::of(Arg::Kind::Slice, {{}, {}, {}})));
  if (node.args[3].integer == INT64_MAX) node.args[3] = {};
  index.items.push_back(Arg::of(Arg::Kind::Slice, {node.args[2], node.args[3], node.args[4]}));
  return {.name = node.name,
          .target = std::string(kGetItem),
          .args = {node.args[0], index},
          .source = node.source,
          .origin = node.origin};
}

/// Ways to write the node with the public API, the likeliest to exist first.
std::vector<Node> spellings(Node node) {
  const std::string op(node.op_name());
  const std::string target = node.target;
  std::erase_if(node.kwargs, is_usual_keyword);
  const auto named = [&](const std::string& name) {
    node.target = name;
    return node;
  };
  if (const auto known = public_function(target)) return {named(*known)};
  if (target == "torch.ops.prims.convert_element_type.default") return {named(".to")};
  if (target == "torch.ops.prims.rev.default") return {named("torch.flip")};
  if (target == "torch.ops.prims.iota.default" && node.args.size() == 1) {
    std::erase_if(node.kwargs, [](const auto& entry) {
      return one_of(entry.first + "=" + to_python(entry.second),
                    {"start=0", "step=1", "dtype=torch.int64"});
    });
    return {named("torch.arange")};
  }
  if (!target.starts_with("torch.ops.aten.") || op.starts_with('_')) return {};
  if (op == "slice" && node.args.size() > 1 && node.args[1].integer >= 0)
    return {as_subscript(node)};
  const bool is_method = op.ends_with('_') || op.starts_with("new_") ||
                         one_of(op, {"view", "expand", "repeat", "unfold"});
  if (is_method && !node.args.empty() && node.args[0].is(Arg::Kind::Ref)) return {named("." + op)};
  if (op == "constant_pad_nd" && node.args.size() == 3) {
    node.kwargs.emplace_back("value", node.args.back());
    node.args.pop_back();
    return {named("torch.nn.functional.pad")};
  }
  if (op == "index" && node.args.size() == 2 && node.args[1].is_sequence()) {
    node.args[1].kind = Arg::Kind::Tuple;
    for (auto& index : node.args[1].items)
      index = index.is(Arg::Kind::None) ? Arg::of(Arg::Kind::Slice, {{}, {}, {}}) : index;
    return {named(std::string(kGetItem))};
  }
  return {named("torch." + op), named("torch.nn.functional." + op)};
}

bool respell(Node& node, std::size_t choice) {
  auto ways = spellings(node);
  if (choice >= ways.size() || !allowed_target(ways[choice].target)) return false;
  node = std::move(ways[choice]);
  return true;
}

}  // namespace

GraphProposals propose_spellings(const State& state, TensorStore& /*store*/) {
  const Runnable& best = state.runnable;
  // Only torch.compile takes such a graph, and each trial of a hang costs the whole time limit.
  if (best.context.level != Level::Torch || best.context.backend->runs_in_cpp) return {};
  GraphProposals proposals{changing(state, [](Runnable& runnable) {
    bool changed = false;
    for (Node& node : runnable.graph.nodes) changed |= respell(node, 0);
    return changed;
  })};
  if (state.verdict.outcome == Outcome::Timeout) return proposals;
  for (std::size_t at = 0; at < best.graph.nodes.size(); ++at) {
    for (const std::size_t choice : {0, 1})
      proposals.push_back(changing(
          state, [=](Runnable& runnable) { return respell(runnable.graph.nodes[at], choice); }));
  }
  return proposals;
}

}  // namespace fxr
