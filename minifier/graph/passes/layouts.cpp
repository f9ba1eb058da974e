#include <fmt/format.h>

#include <array>
#include <utility>

#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/tensor_edits.hpp"

namespace fxr {
namespace {

bool make_static(Runnable& runnable) {
  Graph& graph = runnable.graph;
  if (!graph.is_dynamic()) return false;
  std::unordered_map<std::string, Arg> sizes;
  for (auto& input : graph.inputs) {
    if (input.tensor) {
      input.tensor->dynamic.clear();
    } else {
      sizes[input.name] = input.scalar;
    }
  }
  substitute(graph, sizes);
  drop_unused(graph);
  return true;
}

/// The order that inputs had in the model would make one bug give several scripts.
bool order_inputs_by_use(Runnable& runnable) {
  std::unordered_map<std::string, std::size_t> first_use;
  walk_graph(runnable.graph, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Ref)) first_use.try_emplace(arg.text, first_use.size());
  });
  const auto place = [&](const Input& input) {
    return first_use.contains(input.name) ? first_use.at(input.name) : SIZE_MAX;
  };
  if (std::ranges::is_sorted(runnable.graph.inputs, {}, place)) return false;
  std::ranges::stable_sort(runnable.graph.inputs, {}, place);
  return true;
}

void propose_static_dimensions(const State& state, const Graph& shown, GraphProposals& proposals) {
  for (std::size_t i = 0; i < shown.inputs.size(); ++i) {
    const auto& tensor = shown.inputs[i].tensor;
    for (const auto dim : tensor ? tensor->dynamic : Sizes{}) {
      const auto fix = [i, dim](Runnable& runnable) {
        return std::erase(runnable.graph.inputs[i].tensor.value().dynamic, dim) > 0;
      };
      proposals.push_back(changing(
          state, fix, fmt::format("when dimension {} of {} is static", dim, shown.inputs[i].name)));
    }
  }
}

struct InputEdit {
  std::string_view variant;
  bool (*apply)(Input&, const Graph&, TensorStore&);
};

bool make_ordinary(Input& input, const Graph& /*graph*/, TensorStore& /*store*/) {
  Tensor& tensor = input.tensor.value();
  const bool special = tensor.zero || tensor.conj || tensor.neg;
  if (tensor.zero)
    tensor.storage = {.id = tensor.storage.id,
                      .bytes = tensor.storage.bytes,
                      .fill = {.kind = Fill::Kind::Constant}};
  tensor.zero = tensor.conj = tensor.neg = false;
  return special;
}

bool drop_gradient(Input& input, const Graph& /*graph*/, TensorStore& /*store*/) {
  input.tensor.value().leaf = true;
  return std::exchange(input.tensor->requires_grad, false);
}

bool make_argument(Input& input, const Graph& /*graph*/, TensorStore& /*store*/) {
  const bool leaf = std::exchange(input.tensor.value().leaf, true);
  return std::exchange(input.role, Input::Role::Argument) != Input::Role::Argument || !leaf;
}

bool make_contiguous(Input& input, const Graph& graph, TensorStore& store) {
  Tensor& tensor = input.tensor.value();
  return (!tensor.is_plain() || is_aliased(input, graph)) &&
         repack(tensor, input.name, Order::Contiguous, store);
}

bool make_dense(Input& input, const Graph& graph, TensorStore& store) {
  Tensor& tensor = input.tensor.value();
  const bool spare = tensor.storage.bytes > tensor.elements() * tensor.type().size;
  return (spare || is_aliased(input, graph)) && repack(tensor, input.name, Order::AsItIs, store);
}

bool trim_storage(Input& input, const Graph& graph, TensorStore& /*store*/) {
  Tensor& tensor = input.tensor.value();
  const auto needed = tensor.extent();
  return !is_aliased(input, graph) && std::exchange(tensor.storage.bytes, needed) > needed;
}

bool make_float32(Input& input, const Graph& graph, TensorStore& store) {
  return !is_aliased(input, graph) && convert_to_float32(input.tensor.value(), store);
}

bool drop_leading_dimension(Input& input, const Graph& /*graph*/, TensorStore& /*store*/) {
  Tensor& tensor = input.tensor.value();
  if (tensor.sizes.size() < 2 || tensor.sizes[0] != 1 || !tensor.dynamic.empty()) return false;
  tensor.sizes.erase(tensor.sizes.begin());
  tensor.strides.erase(tensor.strides.begin());
  return true;
}

constexpr auto kInputEdits = std::to_array<InputEdit>({
    {"when {} is a plain tensor", make_ordinary},
    {"when {} needs no gradient", drop_gradient},
    {"when {} is an ordinary argument", make_argument},
    {"when {} is contiguous, in memory of its own", make_contiguous},
    {"when {} is dense, in memory of its own", make_dense},
    {"when the memory of {} ends where it does", trim_storage},
    {"when {} is float32", make_float32},
    {"when {} has one dimension fewer", drop_leading_dimension},
});

}  // namespace

GraphProposals propose_layouts(const State& state, TensorStore& store) {
  if (state.verdict.outcome == Outcome::Timeout) return {};
  const Graph shown = canonical(state.runnable.graph);
  GraphProposals proposals{changing(state, make_static, "with static shapes"),
                           changing(state, order_inputs_by_use)};
  propose_static_dimensions(state, shown, proposals);
  for (const InputEdit& edit : kInputEdits) {
    const auto on = [&state, &store, edit](std::size_t from, std::size_t to) {
      return [&state, &store, edit, from, to](Runnable& runnable) {
        bool changed = false;
        for (std::size_t i = from; i < to; ++i) {
          Input& input = runnable.graph.inputs[i];
          changed |= input.tensor && edit.apply(input, state.runnable.graph, store);
        }
        return changed;
      };
    };
    if (shown.inputs.size() > 1) proposals.push_back(changing(state, on(0, shown.inputs.size())));
    for (std::size_t i = 0; i < shown.inputs.size(); ++i) {
      proposals.push_back(changing(state, on(i, i + 1),
                                   fmt::format(fmt::runtime(edit.variant), shown.inputs[i].name)));
    }
  }
  return proposals;
}

}  // namespace fxr
