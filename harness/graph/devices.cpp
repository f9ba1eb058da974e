#include <algorithm>
#include <set>
#include <utility>

#include "harness/base/text.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/graph.hpp"

namespace fxr {
namespace {

/// Calls `visit` on each device name in the graph: those of inputs and those in arguments.
template <typename G, typename Visit>
void for_each_device(G& graph, const Visit& visit) {
  for (auto& input : graph.inputs) {
    if (input.tensor) visit(input.tensor->device);
  }
  walk_graph(graph, [&](auto& arg) {
    const bool spelled = arg.is(Arg::Kind::Text) &&
                         (one_of(arg.text, {"cpu", "cuda"}) || arg.text.starts_with("cuda:"));
    if (arg.is(Arg::Kind::Device) || spelled) visit(arg.text);
  });
  for (auto& body : graph.bodies) for_each_device(body, visit);
}

/// The GPU's attention does not broadcast its mask. Adds the nodes that do it to `before`.
Arg expanded_mask(const Node& attention, const Arg& mask, std::vector<Node>& before) {
  Arg sizes = Arg::of(Arg::Kind::List, {});
  for (std::int64_t dim = 0; dim < 3; ++dim) {
    before.push_back({.name = attention.name + ".size" + std::to_string(dim),
                      .target = "torch.ops.aten.sym_size.int",
                      .args = {attention.args[0], Arg::number(dim)}});
    sizes.items.push_back(Arg::ref(before.back().name));
  }
  sizes.items.push_back(Arg::number(-1));
  before.push_back({.name = attention.name + ".mask",
                    .target = "torch.ops.aten.expand.default",
                    .args = {mask, sizes}});
  return Arg::ref(before.back().name);
}

/// Fused attention is a different operator on each device. All give the result first.
void retarget_attention(Node& node, bool to_cpu, std::vector<Node>& before) {
  const std::string prefix = "torch.ops.aten._scaled_dot_product_";
  const auto op = node.op_name();
  if (!node.target.starts_with(prefix) || contains(op, "backward") || node.args.size() < 3 ||
      op.ends_with("_for_cpu") == to_cpu)
    return;
  const bool mask_is_positional = contains_any(op, {"efficient", "cudnn"});
  auto given = node.args;
  given.resize(7);
  const std::size_t rest = mask_is_positional ? 5 : 3;
  const Arg dropout = Arg::floating(given[rest].real);
  const Arg causal = Arg::boolean(given[rest + 1].integer != 0);
  Arg mask = mask_is_positional ? given[3] : Arg{};
  for (const auto& [key, value] : node.kwargs) mask = key == "attn_mask" ? value : mask;
  std::erase_if(node.kwargs, [](const auto& keyword) { return keyword.first != "scale"; });
  node.args.resize(3);
  if (to_cpu) {
    node.kwargs.emplace_back("attn_mask", mask);
  } else {
    node.args.insert(
        node.args.end(),
        {mask.is(Arg::Kind::Ref) ? expanded_mask(node, mask, before) : mask, Arg::boolean(false)});
  }
  node.args.insert(node.args.end(), {dropout, causal});
  node.target =
      prefix + (to_cpu ? "flash_attention_for_cpu.default" : "efficient_attention.default");
}

/// Gives each GPU that a call names by a number, or by `.cuda()`, its full name.
void spell_out_cards(Graph& graph) {
  const auto spell_out = [](Arg& arg) {
    if (arg.is(Arg::Kind::Int)) arg = Arg::named(Arg::Kind::Device, "cuda:" + to_python(arg));
  };
  for (auto& node : graph.nodes) {
    for (auto& [key, value] : node.kwargs) {
      if (key == "device") spell_out(value);
    }
    if (node.target == ".cuda" && node.kwargs.empty() && node.args.size() <= 2) {
      node.target = ".to";
      if (node.args.size() == 1) node.args.push_back(Arg::named(Arg::Kind::Device, "cuda"));
    }
    if (node.target == ".to" && node.args.size() > 1) spell_out(node.args[1]);
  }
  for (auto& body : graph.bodies) spell_out_cards(body);
}

}  // namespace

bool Graph::uses_device(std::string_view type) const {
  bool found = false;
  for_each_device(*this, [&](const std::string& device) { found |= device.starts_with(type); });
  return found;
}

void retarget(Graph& graph, const std::string& device) {
  spell_out_cards(graph);
  const bool everything = !graph.uses_device("cuda");
  for_each_device(graph, [&](std::string& name) {
    if (everything || name != "cpu") name = device;
  });
  for (auto& node : std::exchange(graph.nodes, {})) {
    retarget_attention(node, device == "cpu", graph.nodes);
    graph.nodes.push_back(std::move(node));
  }
  const auto states = rng_states(graph);
  for (auto& input : graph.inputs) {
    if (input.tensor && states.contains(input.name)) fit_rng_state(input, device == "cpu");
  }
}

std::size_t move_to_first_card(Graph& graph) {
  spell_out_cards(graph);
  std::set<std::string> cards;
  for_each_device(graph, [&](std::string& name) {
    if (name.starts_with("cuda:")) cards.insert(std::exchange(name, "cuda:0"));
  });
  return cards.size();
}

}  // namespace fxr
