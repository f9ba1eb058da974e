#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

/// Up to this many elements are simplified one by one.
constexpr std::int64_t kMostEditedElements = 32;
/// Up to this many are simplified by halves, quarters and eighths.
constexpr std::int64_t kMostReadElements = 1 << 20;

/// Lower is simpler.
int complexity(const Storage& storage) {
  if (storage.blob) return 4;
  if (storage.fill.kind == Fill::Kind::Normal) return storage.fill.seed == 0 ? 2 : 3;
  return storage.fill.kind == Fill::Kind::Ramp ? 1 : 0;
}

/// Gives `storage` to every input that shares it.
void replace_storage(Graph& graph, const Storage& storage) {
  for (auto& input : graph.inputs) {
    if (input.tensor && input.tensor->storage.id == storage.id) input.tensor->storage = storage;
  }
}

bool refill(Graph& graph, std::size_t index, const Fill& fill) {
  const auto& tensor = graph.inputs[index].tensor;
  if (!tensor || tensor->zero || tensor->type().kind == Dtype::Kind::Bits) return false;
  const Storage simpler{.id = tensor->storage.id, .bytes = tensor->storage.bytes, .fill = fill};
  if (complexity(simpler) >= complexity(tensor->storage)) return false;
  replace_storage(graph, simpler);
  return true;
}

bool refill_all(Graph& graph, const Fill& fill) {
  bool changed = false;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) changed |= refill(graph, i, fill);
  for (Graph& body : graph.bodies) changed |= refill_all(body, fill);
  return changed;
}

bool set_to_ones(Graph& graph, std::size_t index, std::int64_t start, std::int64_t count,
                 TensorStore& store) {
  const Tensor& tensor = graph.inputs[index].tensor.value();
  Storage storage = tensor.storage;
  auto bytes = TensorStore::read(storage);
  std::string ones;
  for (std::int64_t i = 0; i < count; ++i) encode_element(tensor.type(), Arg::number(1), ones);
  const auto at = static_cast<std::size_t>(start * tensor.type().size);
  ones.resize(std::min(ones.size(), bytes.size() - at));
  if (bytes.compare(at, ones.size(), ones) == 0) return false;
  storage.blob = store.put(bytes.replace(at, ones.size(), ones));
  replace_storage(graph, storage);
  return true;
}

}  // namespace

GraphProposals propose_values(const State& state, TensorStore& store) {
  const auto& inputs = state.runnable.graph.inputs;
  const Fill ones{.kind = Fill::Kind::Constant, .low = 1};
  GraphProposals proposals;
  for (const Fill& fill : {ones, Fill{}}) {
    proposals.push_back(
        changing(state, [fill](Runnable& runnable) { return refill_all(runnable.graph, fill); }));
  }
  if (state.verdict.outcome == Outcome::Timeout) return proposals;
  const Graph shown = canonical(state.runnable.graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const Fill& fill : {ones, Fill{.kind = Fill::Kind::Ramp}, Fill{}}) {
      proposals.push_back(changing(
          state, [i, fill](Runnable& runnable) { return refill(runnable.graph, i, fill); },
          fill.low == 1 ? "when " + shown.inputs[i].name + " is all ones" : ""));
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& tensor = inputs[i].tensor;
    const auto count =
        tensor && tensor->storage.blob ? tensor->storage.bytes / tensor->type().size : 0;
    const auto narrowest = count > kMostEditedElements ? count / 8 : 1;
    for (auto width = count > kMostReadElements ? 0 : count / 2; width >= narrowest; width /= 2) {
      for (std::int64_t start = 0; start < count; start += width) {
        proposals.push_back(changing(state, [i, start, width, &store](Runnable& runnable) {
          return set_to_ones(runnable.graph, i, start, width, store);
        }));
      }
    }
  }
  return proposals;
}

}  // namespace fxr
