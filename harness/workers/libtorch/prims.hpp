#pragma once

// The operators that Inductor's graphs use but that exist only in Python: prims, and arithmetic.

#include <cmath>
#include <numeric>
#include <optional>

#include "dispatch.hpp"

namespace worker {

inline std::vector<int64_t> integers(const IValue& tuple) {
  std::vector<int64_t> out;
  for (const auto& item : tuple.toTupleRef().elements()) out.push_back(item.toInt());
  return out;
}

/// Max pooling keeps, for its backward pass, offsets within each window rather than indices.
struct PoolWindows {
  std::vector<int64_t> kernel, input, stride, padding, dilation;

  /// Converts indices to offsets, or back.
  [[nodiscard]] at::Tensor convert(at::Tensor from, bool to_offsets) const {
    const auto& from_extents = to_offsets ? input : kernel;
    const auto& to_extents = to_offsets ? kernel : input;
    at::Tensor out = at::zeros(from.sizes(), from.options());
    int64_t scale = 1;
    std::vector<int64_t> shape{-1};
    for (std::size_t dim = kernel.size(); dim-- > 0; shape.push_back(1)) {
      const auto outputs = from.size(-static_cast<int64_t>(shape.size()));
      const auto start =
          at::arange(outputs, from.options()).view(shape).mul(stride[dim]).sub(padding[dim]);
      const auto place = from.remainder(from_extents[dim]);
      out.add_(to_offsets ? place.sub(start).floor_divide(dilation[dim])
                          : place.mul(dilation[dim]).add(start),
               scale);
      scale *= to_extents[dim];
      from = from.floor_divide(from_extents[dim]);
    }
    return out;
  }
};

inline IValue max_pool_with_offsets(const Values& args) {
  const auto kernel = integers(args.at(1));
  const auto sizes = args[0].toTensor().sizes();
  const IValue pooled =
      dispatch("aten::max_pool" + std::to_string(kernel.size()) + "d_with_indices", "", args);
  const PoolWindows windows{kernel, sizes.slice(sizes.size() - kernel.size()).vec(),
                            integers(args.at(2)), integers(args.at(3)), integers(args.at(4))};
  const auto& results = pooled.toTupleRef().elements();
  return c10::ivalue::Tuple::create(results[0],
                                    windows.convert(results[1].toTensor(), true).to(at::kChar));
}

inline IValue broadcast_in_dim(at::Tensor tensor, const std::vector<int64_t>& shape,
                               const std::vector<int64_t>& kept) {
  for (int64_t dim = 0; dim < static_cast<int64_t>(shape.size()); ++dim) {
    if (std::count(kept.begin(), kept.end(), dim) == 0) tensor = tensor.unsqueeze(dim);
  }
  return tensor.expand(shape);
}

inline std::optional<IValue> random_prim(const std::string& op, const Values& args) {
  constexpr int64_t kSeedRange = INT64_MAX;
  if (op == "inductor_seed")
    return at::randint(kSeedRange, {}, at::device(args.at(0).toDevice()).dtype(at::kLong));
  if (op == "inductor_seeds")
    return at::randint(kSeedRange, {args.at(0).toInt()},
                       at::device(args.at(1).toDevice()).dtype(at::kLong));
  if (op == "inductor_lookup_seed")
    return args.at(0).toTensor().select(0, args.at(1).toInt()).clone();
  if (op == "inductor_random")
    return dispatch("aten::" + args.at(2).toStringRef(), "", {args[0]},
                    {{"device", args[1].toTensor().device()}});
  if (op == "inductor_randint")
    return at::randint(args.at(0).toInt(), args.at(1).toInt(), integers(args.at(2)),
                       args.at(3).toTensor().options());
  return std::nullopt;
}

inline IValue prim(const std::string& op, const Values& args, const Keywords& keywords) {
  const auto tensor = [&](std::size_t position) {
    return conform(args.at(position), c10::TensorType::get()).toTensor();
  };
  const auto second = [&](const char* name) {
    return args.size() > 1 ? args[1] : keywords.at(name);
  };
  if (auto result = random_prim(op, args)) return *result;
  if (op == "convert_element_type")
    return tensor(0).to(second("dtype").toScalarType(), false, true);
  if (op == "device_put")
    return tensor(0).to(second("device").toDevice(), tensor(0).scalar_type(), false, true);
  if (op == "fma") return tensor(0).mul(tensor(1)).add(tensor(2));
  if (op == "rev") return tensor(0).flip(integers(args.at(1)));
  if (op == "view_of") return tensor(0).alias();
  if (op == "sum") return tensor(0).sum(integers(args.at(1)));
  if (op == "broadcast_in_dim")
    return broadcast_in_dim(tensor(0), integers(args.at(1)), integers(args.at(2)));
  if (op == "inductor_force_stride_order")
    return tensor(0).new_empty_strided(tensor(0).sizes(), integers(args.at(1))).copy_(tensor(0));
  if (op == "_unsafe_index_put_") return dispatch("aten::index_put_", "", args, keywords);
  if (op == "iota") {
    const auto options =
        at::device(keywords.at("device").toDevice()).dtype(keywords.at("dtype").toScalarType());
    return at::arange(args.at(0).toInt(), options)
        .mul(keywords.at("step").toInt())
        .add(keywords.at("start").toInt());
  }
  if (op == "prepare_softmax_online") {
    const at::Tensor largest = tensor(0).amax(args.at(1).toInt(), true);
    return c10::ivalue::Tuple::create(largest,
                                      tensor(0).sub(largest).exp().sum(args[1].toInt(), true));
  }
  if (op == "_low_memory_max_pool_with_offsets" || op == "_low_memory_max_pool2d_with_offsets")
    return max_pool_with_offsets(args);
  if (op == "_low_memory_max_pool_offsets_to_indices") {
    const PoolWindows windows{integers(args.at(1)), integers(args.at(2)), integers(args.at(3)),
                              integers(args.at(4)), integers(args.at(5))};
    return windows.convert(tensor(0).to(at::kLong), false);
  }
  throw Unsupported("the libtorch worker has no operator prims::" + op);
}

/// Python's arithmetic on sizes. A long double holds any 64-bit integer exactly.
inline IValue arithmetic(const std::string& target, Values args) {
  const auto op = target.substr(target.rfind('.') + 1);
  if (op == "sym_sum" && args.size() == 1) args = args[0].toTupleRef().elements().vec();
  std::vector<long double> x;
  bool whole = true;
  for (const auto& arg : args) {
    if (!arg.isScalar())
      throw Unsupported("the libtorch worker runs ATen graphs, and " + target +
                        " is a torch-level call");
    whole = whole && !arg.isDouble();
    x.push_back(arg.isDouble() ? arg.toDouble()
                               : static_cast<long double>(arg.toScalar().toLong()));
  }
  const long double a = x.at(0);
  const long double b = x.back();
  const std::map<std::string, bool> truths{{"eq", a == b},
                                           {"ne", a != b},
                                           {"lt", a < b},
                                           {"le", a <= b},
                                           {"gt", a > b},
                                           {"ge", a >= b},
                                           {"and_", a != 0 && b != 0},
                                           {"or_", a != 0 || b != 0},
                                           {"not_", a == 0},
                                           {"sym_not", a == 0}};
  const std::map<std::string, long double> numbers{
      {"add", a + b},
      {"sub", a - b},
      {"mul", a * b},
      {"neg", -a},
      {"pow", std::pow(a, b)},
      {"floordiv", std::floor(a / b)},
      {"mod", a - b * std::floor(a / b)},
      {"sym_max", std::max(a, b)},
      {"sym_min", std::min(a, b)},
      {"sym_sum", std::accumulate(x.begin(), x.end(), 0.0L)}};
  const std::map<std::string, long double> rounded{{"floor", std::floor(a)},
                                                   {"ceil", std::ceil(a)},
                                                   {"trunc", std::trunc(a)},
                                                   {"sym_int", std::trunc(a)}};
  if (truths.count(op) > 0) return truths.at(op);
  if (rounded.count(op) > 0) return static_cast<int64_t>(rounded.at(op));
  if (op == "truediv" || op == "sym_float") return static_cast<double>(op == "truediv" ? a / b : a);
  if (numbers.count(op) == 0) throw Unsupported("the libtorch worker has no function " + target);
  return whole ? IValue(static_cast<int64_t>(numbers.at(op)))
               : IValue(static_cast<double>(numbers.at(op)));
}

}  // namespace worker
