#include "harness/graph/inline.hpp"

#include <algorithm>
#include <utility>

namespace fxr {
namespace {

/// The values that a higher-order op passes to its bodies: all that follow the last body.
std::vector<Arg> operands_of(const Node& call) {
  std::vector<Arg> operands;
  for (const auto& arg : call.args) {
    if (arg.is(Arg::Kind::Body)) {
      operands.clear();
    } else if (arg.is_sequence()) {
      operands.insert(operands.end(), arg.items.begin(), arg.items.end());
    } else if (!arg.is(Arg::Kind::Text)) {
      operands.push_back(arg);
    }
  }
  return operands;
}

/// Dynamo's forward of a Function turns gradients off, and returns what it saves after its result.
Graph plain_forward(Graph body, std::size_t operands) {
  std::erase_if(body.nodes, [](const Node& node) { return node.op_name() == "_set_grad_enabled"; });
  const Arg result = body.outputs.front();
  body.single_output = !result.is_sequence();
  body.outputs = body.single_output ? std::vector{result} : result.items;
  // Older versions pass `ctx` first.
  if (body.arguments() == operands + 1 && !used_names(body).contains(body.inputs.front().name))
    body.inputs.erase(body.inputs.begin());
  return body;
}

}  // namespace

bool inline_body(Graph& graph, std::ptrdiff_t position, Graph body) {
  const Node call = graph.nodes[position];
  const auto operands = operands_of(call);
  if (operands.size() != body.arguments()) return false;
  std::unordered_map<std::string, Arg> renamed;
  const auto rename = [&](std::string& name) {
    const auto inner = std::exchange(name, call.name + "/" + name);
    renamed[inner] = Arg::ref(name);
  };
  auto operand = operands.begin();
  for (auto input : body.inputs) {
    if (input.role != Input::Role::Constant) {
      renamed[input.name] = *operand++;
      continue;
    }
    rename(input.name);
    graph.inputs.push_back(std::move(input));
  }
  for (auto& node : body.nodes) rename(node.name);
  substitute(body, renamed);

  std::unordered_map<std::string, Arg> results;
  if (body.single_output) results[call.name] = body.outputs.at(0);
  for (const auto& node : graph.nodes) {
    if (body.single_output || !node.is_getitem() || node.args[0].text != call.name) continue;
    if (static_cast<std::size_t>(node.args[1].integer) >= body.outputs.size()) return false;
    results[node.name] = body.outputs[node.args[1].integer];
  }
  graph.nodes.insert(graph.nodes.erase(graph.nodes.begin() + position), body.nodes.begin(),
                     body.nodes.end());
  std::erase_if(graph.nodes, [&](const Node& node) { return results.contains(node.name); });
  substitute(graph, results);
  drop_unused(graph);
  return !graph.nodes.empty() && !used_names(graph).contains(call.name);
}

bool inline_autograd_functions(Graph& graph) {
  for (bool any = false;; any = true) {
    const auto call = std::ranges::find(
        graph.nodes, "torch.ops.higher_order.autograd_function_apply", &Node::target);
    if (call == graph.nodes.end()) return any;
    const Graph* body = call->args.empty() ? nullptr : graph.body(call->args.front().text);
    if (body == nullptr || body->outputs.empty() ||
        !inline_body(graph, call - graph.nodes.begin(),
                     plain_forward(*body, operands_of(*call).size())))
      return false;
  }
}

}  // namespace fxr
