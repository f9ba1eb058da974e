#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "harness/base/text.hpp"
#include "harness/graph/arg.hpp"
#include "harness/graph/names.hpp"
#include "harness/graph/tensor.hpp"

namespace fxr {

/// Values that a file lacks, by the name of an input or of a size symbol.
using Guess = std::map<std::string, Arg>;

/// A value that enters the graph from outside.
struct Input {
  enum class Role : std::uint8_t {
    Argument,
    Parameter,  ///< passed as a `torch.nn.Parameter`
    Constant,   ///< not passed: the graph holds it
  };

  std::string name;
  std::optional<Tensor> tensor{};
  Arg scalar{};  ///< used when there is no tensor; an Int is a symbolic size with this hint
  Role role = Role::Argument;
  bool is_static = false;  ///< Inductor is told that it stays at one address, as a weight does
  Guess guessed{};         ///< what had to be made up for it: its `scalar`, or symbols of its sizes
  std::function<void(Input&)> resize{};  ///< works it out again from the symbols in `guessed`
};

inline constexpr std::string_view kGetItem = "operator.getitem";

/// One call. `target` is a dotted function name, or `.name` for a method of the first argument.
struct Node {
  std::string name;
  std::string target;
  std::vector<Arg> args{};
  std::vector<std::pair<std::string, Arg>> kwargs{};
  std::string source{};  ///< the user's line, as `file:line: code`
  std::string origin{};  ///< the torch-level node that an ATen node came from
  /// As an output it reaches the user, so Inductor may not choose its layout.
  bool keeps_strides = false;

  [[nodiscard]] bool is_getitem() const { return target == kGetItem; }
  /// `add` for `torch.ops.aten.add.Tensor`, `torch.add` and `.add` alike.
  [[nodiscard]] std::string_view op_name() const;
  /// The names of the values that it reads, in order, with repeats.
  [[nodiscard]] std::vector<std::string> operands() const;
};

/// Calls `visit` on every Arg of `node`, nested ones included. `N` is `Node` or `const Node`.
template <typename N, typename Visit>
void walk_args(N& node, const Visit& visit) {
  for (auto& arg : node.args) walk(arg, visit);
  for (auto& keyword : node.kwargs) walk(keyword.second, visit);
}

/// Nodes in execution order. Every name is defined once, before its uses.
struct Graph {
  std::string name{};  ///< of a sub-graph
  std::vector<Input> inputs{};
  std::vector<Node> nodes{};
  std::vector<Arg> outputs{};
  bool single_output = false;  ///< a sub-graph that returns its value bare, not in a tuple
  /// The sub-graphs of the outermost graph, nested ones too, each after those that it uses.
  std::vector<Graph> bodies{};

  /// Calls other than getitem, those of sub-graphs included.
  [[nodiscard]] std::size_t ops() const;
  /// The inputs that a caller passes.
  [[nodiscard]] std::size_t arguments() const;
  [[nodiscard]] const Graph* body(std::string_view wanted) const;
  [[nodiscard]] bool is_dynamic() const;
  [[nodiscard]] bool uses_device(std::string_view type) const;
};

/// Calls `visit` on every Arg of the graph's own nodes and outputs.
template <typename G, typename Visit>
void walk_graph(G& graph, const Visit& visit) {
  for (auto& node : graph.nodes) walk_args(node, visit);
  for (auto& output : graph.outputs) walk(output, visit);
}

/// The names that some node or output reads.
NameSet used_names(const Graph& graph);
/// Replaces each reference that has an entry in `replacements`.
void substitute(Graph& graph, const std::unordered_map<std::string, Arg>& replacements);
/// Removes the inputs and sub-graphs that nothing uses.
void drop_unused(Graph& graph);
/// Moves every tensor and device argument that is not on the CPU to `device`. With `device` a GPU
/// and no GPU in the graph, moves everything.
void retarget(Graph& graph, const std::string& device);
/// A trial is shown one card, so this moves whatever is on another GPU to the first. Returns how
/// many cards the graph named.
std::size_t move_to_first_card(Graph& graph);

/// Hands out names that differ from all it has handed out before.
class Namer {
 public:
  std::string unique(const std::string& wanted);

 private:
  NameMap<int> taken_;  ///< with the last suffix tried for each
};

/// The same graph, in the same order, with names that depend only on its structure and are safe
/// to use as Python variables.
Graph canonical(Graph graph);

}  // namespace fxr
