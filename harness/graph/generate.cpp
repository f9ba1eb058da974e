#include "harness/graph/generate.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::int64_t kUnbounded = INT64_MAX;
constexpr std::int64_t kUnknownExtent = 2;
constexpr std::int64_t kFreeRange = 10;

/// What the users of an integer value need of it.
struct Demand {
  bool nonzero = false;
  std::int64_t below = kUnbounded;
  std::optional<std::int64_t> exactly{};
};

/// Inductor saves a max-pool's choices as offsets into each window, and nothing checks them. This
/// one lies past the padding in every window.
std::int64_t safe_window_offset(const Node& node) {
  const auto at = [&](std::size_t position, std::size_t dim) -> std::int64_t {
    if (position >= node.args.size()) return 1;
    const Arg& arg = node.args[position];
    return dim < arg.items.size() ? arg.items[dim].integer : arg.integer;
  };
  constexpr std::size_t kKernel = 1;
  constexpr std::size_t kPadding = 4;
  constexpr std::size_t kDilation = 5;
  constexpr std::int64_t kLargest = 127;
  const auto bounded = [&](std::int64_t value) { return std::clamp(value, {}, kLargest); };
  std::int64_t offset = 0;
  for (std::size_t dim = 0; dim < node.args[kPadding].items.size(); ++dim) {
    const auto step = std::max<std::int64_t>(bounded(at(kDilation, dim)), 1);
    offset = bounded(offset * bounded(at(kKernel, dim)) +
                     (bounded(at(kPadding, dim)) + step - 1) / step);
  }
  return offset;
}

bool keeps_values(std::string_view op) {
  return one_of(op, {"view",
                     "reshape",
                     "_unsafe_view",
                     "permute",
                     "transpose",
                     "t",
                     "expand",
                     "expand_as",
                     "squeeze",
                     "unsqueeze",
                     "slice",
                     "select",
                     "clone",
                     "contiguous",
                     "alias",
                     "detach",
                     "flatten",
                     "to",
                     "_to_copy",
                     "long",
                     "convert_element_type",
                     "lift_fresh_copy",
                     "cat",
                     "stack",
                     "repeat",
                     "where",
                     "split",
                     "getitem",
                     "device_put"});
}

/// Walks the graph backwards, passing each use's demand on to the values that feed it.
class Demands {
 public:
  Demands(const Graph& graph, const Recording& shapes) : shapes_(shapes) {
    for (const auto& input : graph.inputs) {
      if (input.tensor) inputs_[input.name] = &*input.tensor;
    }
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      pass_on(*node);
      if (node->args.size() >= 2) note_uses(*node);
    }
  }

  Demand of(const std::string& name) { return demands_[name]; }

 private:
  void pass_on(const Node& node) {
    Demand demand = demands_[node.name];
    // Arithmetic moves values by an amount that is not followed here.
    if (!keeps_values(node.op_name()) && demand.below != kUnbounded)
      demand.below = std::min(demand.below, kUnknownExtent);
    for (const auto& operand : node.operands()) {
      demands_[operand].nonzero |= demand.nonzero;
      demands_[operand].below = std::min(demands_[operand].below, demand.below);
    }
  }

  void note_uses(const Node& node) {
    auto op = node.op_name();
    if (op.ends_with('_')) op.remove_suffix(1);
    const auto& args = node.args;
    if (one_of(op, {"div", "remainder", "fmod", "floor_divide", "floordiv", "truediv", "mod"})) {
      demands_[args[1].text].nonzero = true;
    } else if (op.ends_with("offsets_to_indices") && args.size() > 4) {
      demands_[args[0].text].exactly = safe_window_offset(node);
    } else if (contains(op, "unpool") || contains(op, "_backward")) {
      // Such kernels trust the indices that their forward pass would have saved.
      for (const auto& operand : node.operands())
        demands_[operand].below = std::min(demands_[operand].below, kUnknownExtent);
    } else if (op == "embedding") {
      const bool functional = contains(node.target, "functional");
      index(args[functional ? 0 : 1], args[functional ? 1 : 0], 0);
    } else if (one_of(op, {"index", "_unsafe_index", "index_put", "_unsafe_index_put",
                           "_index_put_impl", "getitem", "setitem"})) {
      index(args[1], args[0], 0);
      for (std::int64_t dim = 0; dim < std::ssize(args[1].items); ++dim)
        index(args[1].items[dim], args[0], dim);
    } else if (op.starts_with("_unsafe_masked_index") && args.size() > 2) {
      for (std::int64_t dim = 0; dim < std::ssize(args[2].items); ++dim)
        index(args[2].items[dim], args[0], dim);
    } else if (args.size() > 2 &&
               (op.starts_with("scatter") || op.starts_with("index_") || op == "gather")) {
      index(args[2], args[0], args[1].integer);
    } else if (contains_any(op, {"nll_loss", "cross_entropy"})) {
      index(args[1], args[0], -1);
    }
  }

  void index(const Arg& indices, const Arg& table, std::int64_t dim) {
    if (!indices.is(Arg::Kind::Ref)) return;
    const Tensor* tensor =
        inputs_.contains(table.text) ? inputs_[table.text] : shapes_.tensor(table.text);
    const auto rank = tensor == nullptr ? 0 : std::ssize(tensor->sizes);
    const auto extent =
        dim >= -rank && dim < rank ? tensor->sizes[(dim + rank) % rank] : kUnknownExtent;
    demands_[indices.text].below = std::min(demands_[indices.text].below, extent);
  }

  const Recording& shapes_;
  std::unordered_map<std::string, const Tensor*> inputs_;
  std::unordered_map<std::string, Demand> demands_;
};

bool is_guessed(const Input& input) { return input.tensor && input.tensor->storage.guessed; }

}  // namespace

NameSet rng_states(const Graph& graph) {
  NameSet states;
  for (const auto& node : graph.nodes) {
    if (node.target == "torch.ops.higher_order.run_with_rng_state" && !node.args.empty())
      states.insert(node.args[0].text);
  }
  return states;
}

void fit_rng_state(Input& input, bool on_cpu) {
  constexpr std::int64_t kTwisterBytes = 5056;
  constexpr std::int64_t kPhiloxBytes = 16;
  const Sizes sizes{on_cpu ? kTwisterBytes : kPhiloxBytes};
  if (input.tensor->sizes == sizes) return;
  input.tensor = plain_tensor(input.tensor->storage.id, dtype_named("uint8"), sizes);
  input.guessed.clear();
  input.resize = nullptr;
}

void fill_repeats(Graph& graph, TensorStore& store) {
  constexpr std::int64_t kMostRepeats = 1 << 20;
  NameMap<Input*> inputs;
  for (auto& input : graph.inputs) inputs[input.name] = &input;
  for (const auto& node : graph.nodes) {
    if (node.target != "torch.ops.aten.repeat_interleave.Tensor" || node.args.size() != 1 ||
        node.kwargs.size() != 1 || !inputs.contains(node.args[0].text))
      continue;
    Input& repeats = *inputs[node.args[0].text];
    const Arg& given = node.kwargs[0].second;
    const Arg& total = inputs.contains(given.text) ? inputs[given.text]->scalar : given;
    if (!is_guessed(repeats) || !total.is(Arg::Kind::Int) || total.integer < 0) continue;
    Tensor& tensor = *repeats.tensor;
    const auto count = tensor.elements();
    if (!tensor.is_plain() || !tensor.type().is_integer() || count == 0 || count > kMostRepeats)
      continue;
    std::string bytes;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto share = total.integer / count + (i < total.integer % count ? 1 : 0);
      encode_element(tensor.type(), Arg::number(share), bytes);
    }
    tensor.storage.blob = store.put(bytes);
    tensor.storage.guessed = false;
    repeats.guessed.clear();
    repeats.resize = nullptr;
  }
}

std::size_t count_guessed(const Graph& graph) {
  return std::ranges::count_if(graph.inputs, is_guessed);
}

bool choose_fills(Graph& graph, std::int64_t seed, const Recording& shapes) {
  Demands demands(graph, shapes);
  const auto states = rng_states(graph);
  bool changed = false;
  for (auto& input : graph.inputs) {
    if (!is_guessed(input)) continue;
    Fill fill{.seed = seed++};
    if (states.contains(input.name)) {
      if (!input.guessed.empty()) fit_rng_state(input, !graph.uses_device("cuda"));
      fill.kind = Fill::Kind::RngState;
    } else if (const Dtype& dtype = input.tensor->type(); dtype.is_integer()) {
      const Demand demand = demands.of(input.name);
      const std::int64_t representable = dtype.size < 4 ? 128 : INT32_MAX;
      fill.low = demand.below == kUnbounded || (demand.nonzero && demand.below > 1) ? 1 : 0;
      fill.high = demand.below == kUnbounded
                      ? kFreeRange
                      : std::clamp(demand.below, fill.low + 1, representable);
      if (demand.exactly)
        fill = {.seed = fill.seed, .low = *demand.exactly, .high = *demand.exactly + 1};
    }
    Fill& old = input.tensor->storage.fill;
    changed |= old.low != fill.low || old.high != fill.high;
    old = fill;
  }
  return changed;
}

bool fill_integers(Graph& graph, std::int64_t value) {
  bool found = false;
  for (auto& input : graph.inputs) {
    if (!is_guessed(input) || input.tensor->storage.fill.kind == Fill::Kind::RngState ||
        !(input.tensor->type().is_integer() || input.tensor->dtype == "bool"))
      continue;
    input.tensor->storage.fill = {.kind = Fill::Kind::Constant, .low = value};
    found = true;
  }
  return found;
}

}  // namespace fxr
