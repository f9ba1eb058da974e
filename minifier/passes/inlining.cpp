#include <utility>

#include "minifier/passes/passes.hpp"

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

}  // namespace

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
