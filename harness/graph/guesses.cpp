#include "harness/graph/guesses.hpp"

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// What leads to a node: the values that it is computed from, and the sizes that it meets.
struct Clues {
  NameSet sources;
  Sizes sizes;

  void note(std::int64_t size) {
    constexpr std::size_t kMostSizes = 12;
    constexpr std::int64_t kLargestSize = 1 << 24;
    if (size > 1 && size <= kLargestSize && sizes.size() < kMostSizes) add_once(sizes, size);
  }

  void follow(const Node& node, const Recording& recording) {
    walk_args(node, [&](const Arg& arg) {
      if (arg.is(Arg::Kind::Ref)) sources.insert(arg.text);
      const Value* value = arg.is(Arg::Kind::Ref) ? recording.find(arg.text) : nullptr;
      if (value == nullptr) return;
      for (const auto size : value->tensor.sizes) note(size);
      if (value->kind == Value::Kind::Tensor) note(value->tensor.elements());
      if (value->literal.is(Arg::Kind::Int)) note(value->literal.integer);
    });
    walk_args(node, [&](const Arg& arg) {
      if (!arg.is(Arg::Kind::Int) || arg.integer == INT64_MAX) return;
      note(arg.integer);
      if (node.target == "operator.gt") note(arg.integer + 1);
      if (node.target == "operator.lt" && arg.integer > 0) note(arg.integer - 1);
    });
  }
};

Clues clues_to_failure(const Graph& graph, const Recording& recording) {
  Clues clues;
  const auto failed = std::ranges::find_if(
      graph.nodes, [&](const Node& node) { return recording.find(node.name) == nullptr; });
  if (failed == graph.nodes.end()) return clues;
  clues.follow(*failed, recording);
  for (auto node = std::make_reverse_iterator(failed); node != graph.nodes.rend(); ++node) {
    if (clues.sources.contains(node->name)) clues.follow(*node, recording);
  }
  return clues;
}

}  // namespace

std::vector<Guess> other_guesses(const Graph& graph, const Recording& recording) {
  Clues clues = clues_to_failure(graph, recording);
  Guess open;
  for (const auto& input : graph.inputs) {
    if (clues.sources.contains(input.name)) open.insert(input.guessed.begin(), input.guessed.end());
  }
  std::vector<Guess> guesses;
  for (const auto& [name, value] : open) {
    if (value.is(Arg::Kind::Bool)) guesses.push_back({{name, Arg::boolean(value.integer == 0)}});
  }
  std::erase_if(open, [](const auto& entry) { return !entry.second.is(Arg::Kind::Int); });
  // A size of 1 fits much, but torch specialises on it.
  clues.sizes.push_back(1);
  for (const auto size : clues.sizes) {
    // Several that meet in one call are most often equal, or the parts of one size.
    Guess equal;
    Guess parts;
    for (const auto& [name, value] : open) {
      equal[name] = Arg::number(size);
      const auto share = (size + std::ssize(parts)) / std::ssize(open);
      parts[name] = Arg::number(share);
      if (value.integer != size) guesses.push_back({{name, Arg::number(size)}});
    }
    if (open.size() > 1) guesses.insert(guesses.end(), {equal, parts});
  }
  return guesses;
}

bool apply_guess(const Guess& guess, Graph& graph) try {
  for (auto& input : graph.inputs) {
    for (auto& [name, value] : input.guessed) value = guess.contains(name) ? guess.at(name) : value;
    if (input.resize) {
      input.resize(input);
    } else if (!input.guessed.empty()) {
      input.scalar = input.guessed.begin()->second;
    }
  }
  return true;
} catch (const Malformed&) {
  return false;
}

bool fill_failing_floats(Graph& graph, const Recording& recording) {
  const Clues clues = clues_to_failure(graph, recording);
  bool found = false;
  for (auto& input : graph.inputs) {
    if (!input.tensor || !input.tensor->storage.guessed || !clues.sources.contains(input.name) ||
        input.tensor->type().kind != Dtype::Kind::Float)
      continue;
    input.tensor->storage.fill = {.kind = Fill::Kind::Constant, .low = 1};
    input.tensor->storage.guessed = false;
    found = true;
  }
  return found;
}

std::string describe_guesses(const Graph& graph) {
  Guess all;
  for (const auto& input : graph.inputs) all.insert(input.guessed.begin(), input.guessed.end());
  std::vector<std::string> parts;
  for (const auto& [name, value] : all) parts.push_back(name + " = " + to_python(value));
  return shorten(join(parts, ", "), 200);
}

}  // namespace fxr
