#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/tensor_edits.hpp"

namespace fxr {
namespace {

/// Elsewhere a small integer is more likely to be a dimension or a factor than a size.
constexpr std::int64_t kLargestNonSize = 8;

bool takes_sizes(const Node& node) {
  return one_of(node.op_name(), {"view", "reshape", "_unsafe_view", "expand", "full", "new_full",
                                 "zeros", "ones", "empty", "new_zeros", "new_ones", "repeat",
                                 "iota", "arange", "as_strided", "broadcast_in_dim"});
}

/// Calls `visit` on each integer in the graph's arguments that could be a size.
template <typename G, typename Visit>
void for_each_size_literal(G& graph, const Visit& visit) {
  for (auto& node : graph.nodes) {
    const auto least = takes_sizes(node) ? 2 : kLargestNonSize + 1;
    for (auto& arg : node.args) {
      walk(arg, [&](auto& part) {
        if (part.is(Arg::Kind::Int) && part.integer >= least && part.integer < INT32_MAX)
          visit(part.integer);
      });
    }
  }
}

struct Shrink {
  std::int64_t from;
  std::int64_t to;
  bool from_end;   ///< keep the last elements, not the first
  bool multiples;  ///< scale sizes such as batch * length too

  [[nodiscard]] std::int64_t operator()(std::int64_t size) const {
    return size == from || (multiples && size % from == 0) ? size / from * to : size;
  }
};

bool shrink(Runnable& runnable, const Shrink& smaller, TensorStore& store) {
  const Graph before = runnable.graph;
  for (auto& input : runnable.graph.inputs) {
    if (!input.tensor) {
      if (input.scalar.is(Arg::Kind::Int)) input.scalar.integer = smaller(input.scalar.integer);
      continue;
    }
    Tensor& tensor = *input.tensor;
    const bool dense = tensor.storage.bytes == tensor.elements() * tensor.type().size &&
                       !is_aliased(input, before);
    const Sizes old = tensor.sizes;
    for (std::size_t dim = 0; dim < old.size(); ++dim) {
      tensor.sizes[dim] = smaller(old[dim]);
      if (smaller.from_end) tensor.offset += (old[dim] - tensor.sizes[dim]) * tensor.strides[dim];
    }
    if (dense && tensor.sizes != old && !repack(tensor, input.name, Order::AsItIs, store))
      return false;
  }
  for_each_size_literal(runnable.graph, [&](std::int64_t& size) { size = smaller(size); });
  return true;
}

/// A binary search in effect, since the pass starts again after each success.
std::set<std::int64_t> smaller_sizes(std::int64_t size) {
  constexpr std::int64_t kExactUpTo = 128;
  std::set<std::int64_t> sizes{1, 2, size / 2, size - size / 4};
  if (size <= kExactUpTo) sizes.insert({size - size / 8, size - 1});
  sizes.erase(sizes.lower_bound(size), sizes.end());
  return sizes;
}

}  // namespace

GraphProposals propose_sizes(const State& state, TensorStore& store) {
  const Verdict& verdict = state.verdict;
  // A hang or a blow-up would shrink to the very edge of its limit, and an unguarded overrun to
  // where it depends on the heap. Neither would fail for anyone else.
  const bool marginal = verdict.outcome == Outcome::Timeout || verdict.outcome == Outcome::Oom ||
                        (verdict.is_memory_fault() && !state.runnable.context.guard_memory);
  if (marginal) return {};
  std::set<std::int64_t, std::greater<>> sizes;
  bool saved_values = false;
  for (const auto& input : state.runnable.graph.inputs) {
    if (!input.tensor) continue;
    sizes.insert(input.tensor->sizes.begin(), input.tensor->sizes.end());
    saved_values |= input.tensor->storage.blob.has_value();
  }
  for_each_size_literal(state.runnable.graph, [&](std::int64_t size) { sizes.insert(size); });
  sizes.erase(sizes.lower_bound(1), sizes.end());

  GraphProposals proposals;
  for (const auto from : sizes) {
    const bool has_multiples =
        std::ranges::any_of(sizes, [&](auto size) { return size > from && size % from == 0; });
    const auto add_each = [&](bool from_end, bool multiples) {
      for (const auto to : smaller_sizes(from)) {
        const Shrink smaller{from, to, from_end, multiples};
        proposals.push_back(changing(
            state,
            [smaller, &store](Runnable& runnable) { return shrink(runnable, smaller, store); },
            from_end || multiples ? "" : fmt::format("at size {} in place of {}", to, from),
            fmt::format("size {}", from)));
      }
    };
    add_each(false, false);
    // These find their kernels built.
    if (saved_values && verdict.phase.ends_with("compare")) add_each(true, false);
    if (has_multiples) add_each(false, true);
  }
  return proposals;
}

GraphProposals propose_large_sizes(const State& state, TensorStore& store) {
  constexpr std::int64_t kLargeBytes = std::int64_t{64} << 20U;
  constexpr std::size_t kFewOps = 16;
  const Graph& graph = state.runnable.graph;
  std::int64_t bytes = 0;
  for (const auto& input : graph.inputs) bytes += input.tensor ? input.tensor->storage.bytes : 0;
  return bytes >= kLargeBytes && graph.ops() <= kFewOps ? propose_sizes(state, store)
                                                        : GraphProposals{};
}

}  // namespace fxr
