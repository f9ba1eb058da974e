#include "harness/graph/graph.hpp"

#include <algorithm>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string variable_for(const Node& node) {
  std::string_view name = node.op_name();
  while (name.starts_with('_')) name.remove_prefix(1);
  while (name.ends_with("__")) name.remove_suffix(2);
  // The written script needs these names for itself.
  const bool reserved = one_of(name, {"torch", "operator", "math", "slice", "complex", "abs",
                                      "round", "int", "float", "min", "max", "Ellipsis"});
  return is_identifier(name) && !reserved ? std::string(name) : "op_" + std::string(name);
}

void rename_values(Graph& graph, const std::unordered_map<std::string, std::string>& bodies) {
  Namer namer;
  for (const auto& entry : bodies) namer.unique(entry.second);
  NameMap<std::string> names;
  names.reserve(graph.inputs.size() + graph.nodes.size());
  std::unordered_map<std::string, std::string> storages;
  int arguments = 0;
  int constants = 0;
  for (auto& input : graph.inputs) {
    const auto wanted = input.role == Input::Role::Constant ? "c" + std::to_string(constants++)
                                                            : "x" + std::to_string(arguments++);
    auto& name = names[input.name];
    input.name = name = namer.unique(wanted);
    if (!input.tensor) continue;
    auto& id = input.tensor->storage.id;
    id = storages.try_emplace(id, "storage" + std::to_string(storages.size())).first->second;
  }
  for (auto& node : graph.nodes) {
    auto& name = names[node.name];
    node.name = name = namer.unique(variable_for(node));
  }
  walk_graph(graph, [&](Arg& arg) {
    if (arg.is(Arg::Kind::Ref)) arg.text = names.at(arg.text);
    if (arg.is(Arg::Kind::Body) && bodies.contains(arg.text)) arg.text = bodies.at(arg.text);
  });
}

}  // namespace

std::string_view Node::op_name() const {
  const auto parts = split(target, '.');
  return target.starts_with("torch.ops.") && parts.size() > 3 ? parts[3] : parts.back();
}

std::vector<std::string> Node::operands() const {
  std::vector<std::string> names;
  walk_args(*this, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Ref)) names.push_back(arg.text);
  });
  return names;
}

std::size_t Graph::ops() const {
  std::size_t count = nodes.size() - std::ranges::count_if(nodes, &Node::is_getitem);
  for (const auto& graph : bodies) count += graph.ops();
  return count;
}

std::size_t Graph::arguments() const {
  return inputs.size() - std::ranges::count(inputs, Input::Role::Constant, &Input::role);
}

const Graph* Graph::body(std::string_view wanted) const {
  const auto found = std::ranges::find(bodies, wanted, &Graph::name);
  return found == bodies.end() ? nullptr : &*found;
}

bool Graph::is_dynamic() const {
  return std::ranges::any_of(inputs, [](const Input& input) {
    return input.tensor ? !input.tensor->dynamic.empty() : input.scalar.is(Arg::Kind::Int);
  });
}

NameSet used_names(const Graph& graph) {
  NameSet used;
  walk_graph(graph, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Ref)) used.insert(arg.text);
  });
  return used;
}

void substitute(Graph& graph, const std::unordered_map<std::string, Arg>& replacements) {
  walk_graph(graph, [&](Arg& arg) {
    if (!arg.is(Arg::Kind::Ref)) return;
    if (const auto found = replacements.find(arg.text); found != replacements.end())
      arg = found->second;
  });
}

void drop_unused(Graph& graph) {
  const auto used = used_names(graph);
  std::erase_if(graph.inputs, [&](const Input& input) { return !used.contains(input.name); });
  std::unordered_set<std::string> called;
  const auto note = [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Body)) called.insert(arg.text);
  };
  walk_graph(graph, note);
  for (auto body = graph.bodies.rbegin(); body != graph.bodies.rend(); ++body) {
    if (called.contains(body->name)) walk_graph(*body, note);
  }
  std::erase_if(graph.bodies, [&](const Graph& body) { return !called.contains(body.name); });
}

std::string Namer::unique(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.emplace(name, 0).second) name = wanted + "_" + std::to_string(++taken_[wanted]);
  return name;
}

Graph canonical(Graph graph) {
  std::unordered_map<std::string, std::string> bodies;
  for (auto& body : graph.bodies) {
    const auto name = "body" + std::to_string(bodies.size());
    bodies[body.name] = name;
    body.name = name;
  }
  for (auto& body : graph.bodies) rename_values(body, bodies);
  rename_values(graph, bodies);
  return graph;
}

}  // namespace fxr
