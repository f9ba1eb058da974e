#include "harness/graph/cut.hpp"

#include <algorithm>

namespace fxr {
namespace {

bool unpacks(const Node& node, const Recording& recording) {
  if (!node.is_getitem() || !node.args[0].is(Arg::Kind::Ref) || !node.args[1].is(Arg::Kind::Int))
    return false;
  const Value* source = recording.find(node.args[0].text);
  return source != nullptr && source->kind == Value::Kind::Sequence;
}

using Names = std::unordered_set<std::string>;

/// Adds the inputs that stand for `value`, and returns the argument that refers to them.
std::optional<Arg> materialise(const std::string& name, const Value& value,
                               std::vector<Input>& inputs) {
  switch (value.kind) {
    case Value::Kind::Opaque: return std::nullopt;
    case Value::Kind::Literal: return value.literal;
    case Value::Kind::Symbolic:
      inputs.push_back({.name = name, .scalar = value.literal});
      return Arg::ref(name);
    case Value::Kind::Tensor:
      inputs.push_back({.name = name, .tensor = value.tensor});
      return Arg::ref(name);
    case Value::Kind::Sequence: break;
  }
  Arg list = Arg::of(Arg::Kind::List, {});
  for (const auto& item : value.items) {
    auto part = materialise(name + "." + std::to_string(list.items.size()), item, inputs);
    if (!part) return std::nullopt;
    list.items.push_back(std::move(*part));
  }
  return list;
}

class Cutter {
 public:
  Cutter(const Graph& graph, const Recording& recording, const Positions& keep)
      : graph_(graph), recording_(recording) {
    for (const auto position : keep) kept_.insert(graph.nodes[position].name);
    for (const auto& node : graph.nodes) {
      if (unpacks(node, recording) && kept_.contains(node.args[0].text)) kept_.insert(node.name);
    }
    for (const auto& node : graph.nodes) {
      Names& users = kept_.contains(node.name) ? used_inside_ : used_outside_;
      walk_args(node, [&](const Arg& arg) {
        if (arg.is(Arg::Kind::Ref)) users.insert(arg.text);
      });
    }
    for (const auto& output : graph.outputs) {
      walk(output, [&](const Arg& arg) {
        if (arg.is(Arg::Kind::Ref)) returned_.try_emplace(arg.text, returned_.size());
      });
    }
  }

  std::optional<Graph> build(Expose expose) {
    Graph out{.bodies = graph_.bodies};
    for (const auto& input : graph_.inputs) {
      if (used_inside_.contains(input.name)) out.inputs.push_back(input);
    }
    std::unordered_map<std::string, Arg> replacements;
    for (const auto& node : graph_.nodes) {
      const bool used = used_inside_.contains(node.name);
      if (kept_.contains(node.name)) {
        const bool exposed =
            used_outside_.contains(node.name) && (!used || expose == Expose::Boundary);
        const bool output = (exposed || returned_.contains(node.name)) && can_return(node);
        if (output) out.outputs.push_back(Arg::ref(node.name));
        if (output || used || !unpacks(node, recording_)) out.nodes.push_back(node);
      } else if (used) {
        const Value* value = recording_.find(node.name);
        auto arg = value == nullptr ? std::nullopt : materialise(node.name, *value, out.inputs);
        if (!arg) return std::nullopt;
        replacements[node.name] = std::move(*arg);
      }
    }
    // Even an input that is only passed through changes how Inductor lays its buffers out.
    for (const auto& input : out.inputs) {
      if (returned_.contains(input.name)) out.outputs.push_back(Arg::ref(input.name));
    }
    // Inductor gives outputs their buffers in order, and that order decides what it fuses.
    std::ranges::stable_sort(out.outputs, {}, [&](const Arg& output) {
      return returned_.contains(output.text) ? returned_.at(output.text) : SIZE_MAX;
    });
    substitute(out, replacements);
    drop_unused(out);
    return out;
  }

 private:
  /// A node with no recorded value is one at which eager failed, or one after it.
  [[nodiscard]] bool can_return(const Node& node) const {
    const Value* value = recording_.find(node.name);
    return value == nullptr || value->kind == Value::Kind::Tensor ||
           value->kind == Value::Kind::Symbolic || value->literal.is(Arg::Kind::Int);
  }

  const Graph& graph_;
  const Recording& recording_;
  Names kept_;
  Names used_inside_;
  Names used_outside_;
  std::unordered_map<std::string, std::size_t> returned_;  ///< with their order
};

}  // namespace

Positions units(const Graph& graph, const Recording& recording) {
  Positions all;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!unpacks(graph.nodes[i], recording)) all.push_back(i);
  }
  return all;
}

std::optional<Graph> cut(const Graph& graph, const Recording& recording, const Positions& keep,
                         Expose expose) {
  return Cutter(graph, recording, keep).build(expose);
}

void drop_dead_nodes(Graph& graph, const Recording& recording) {
  Names live;
  const auto note = [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Ref)) live.insert(arg.text);
  };
  for (const auto& output : graph.outputs) walk(output, note);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (recording.mutating.contains(node->name)) live.insert(node->name);
    if (live.contains(node->name)) walk_args(*node, note);
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !live.contains(node.name); });
  drop_unused(graph);
}

}  // namespace fxr
