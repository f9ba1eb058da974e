#include "minifier/graph/tensor_edits.hpp"

#include <algorithm>
#include <numeric>

namespace fxr {
namespace {

constexpr std::int64_t kMostEditedBytes = 16 << 20;

bool too_large(const Tensor& tensor) {
  const auto width = tensor.type().size;
  return tensor.storage.blob && std::max(tensor.extent() - tensor.offset * width,
                                         tensor.elements() * width) > kMostEditedBytes;
}

}  // namespace

bool repack(Tensor& tensor, const std::string& owner, Order order, TensorStore& store) {
  if (too_large(tensor)) return false;
  std::vector<std::size_t> dims(tensor.sizes.size());
  std::iota(dims.begin(), dims.end(), 0);
  if (order == Order::AsItIs)
    std::ranges::stable_sort(dims, std::greater{},
                             [&](std::size_t dim) { return tensor.strides[dim]; });
  Tensor permuted = tensor;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    permuted.sizes[i] = tensor.sizes[dims[i]];
    permuted.strides[i] = tensor.strides[dims[i]];
  }
  if (tensor.storage.blob) tensor.storage.blob = store.put(TensorStore::gather(permuted));
  const Sizes strides = contiguous_strides(permuted.sizes);
  for (std::size_t i = 0; i < dims.size(); ++i) tensor.strides[dims[i]] = strides[i];
  tensor.offset = 0;
  tensor.storage.id = "of " + owner;
  tensor.storage.bytes = tensor.extent();
  return true;
}

bool convert_to_float32(Tensor& tensor, TensorStore& store) {
  const Dtype& from = tensor.type();
  const Dtype& to = dtype_named("float32");
  if (from.kind != Dtype::Kind::Float || &from == &to ||
      (tensor.storage.blob && tensor.storage.bytes > kMostEditedBytes))
    return false;
  const auto count = tensor.storage.bytes / from.size;
  if (tensor.storage.blob) {
    const auto old = TensorStore::read(tensor.storage);
    std::string bytes;
    for (std::int64_t i = 0; i < count; ++i)
      encode_element(to, decode_element(from, &old[i * from.size]), bytes);
    tensor.storage.blob = store.put(bytes);
  }
  tensor.dtype = to.name;
  tensor.storage.bytes = count * to.size;
  return true;
}

bool is_aliased(const Input& input, const Graph& graph) {
  return std::ranges::any_of(graph.inputs, [&](const Input& other) {
    return other.name != input.name && other.tensor && input.tensor &&
           other.tensor->storage.id == input.tensor->storage.id;
  });
}

}  // namespace fxr
