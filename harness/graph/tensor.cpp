#include "harness/graph/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/error.hpp"

namespace fxr {

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) throw Malformed("a size overflows the limit of 64 bits");
  return a;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) throw Malformed("a size overflows the limit of 64 bits");
  return a;
}

std::int64_t Tensor::elements() const {
  std::int64_t count = 1;
  for (const auto size : sizes) {
    if (size < 0) throw Malformed("negative size in " + python_tuple(sizes));
    count = checked_multiply(count, size);
  }
  return count;
}

std::int64_t Tensor::extent() const {
  if (strides.size() != sizes.size()) {
    throw Malformed(fmt::format("sizes {} and strides {} differ in length", python_tuple(sizes),
                                python_tuple(strides)));
  }
  if (offset < 0 || std::ranges::any_of(strides, [](auto stride) { return stride < 0; })) {
    throw Malformed("negative stride or storage offset");
  }
  if (elements() == 0) return 0;
  std::int64_t last = offset;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    last = checked_add(last, checked_multiply(sizes[i] - 1, strides[i]));
  }
  return checked_multiply(checked_add(last, 1), type().size);
}

bool Tensor::is_plain() const {
  return offset == 0 && strides == contiguous_strides(sizes) && storage.bytes == extent();
}

Sizes contiguous_strides(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (std::size_t i = sizes.size(); i-- > 1;) {
    strides[i - 1] = checked_multiply(strides[i], std::max<std::int64_t>(sizes[i], 1));
  }
  return strides;
}

Tensor plain_tensor(std::string storage_id, const Dtype& dtype, Sizes sizes, std::string device) {
  Tensor tensor{
      .dtype = std::string(dtype.name), .device = std::move(device), .sizes = std::move(sizes)};
  tensor.strides = contiguous_strides(tensor.sizes);
  tensor.storage = {.id = std::move(storage_id), .bytes = tensor.extent(), .guessed = true};
  return tensor;
}

std::string describe(const Tensor& tensor) {
  auto text = fmt::format("{}[{}]", tensor.type().abbreviation, fmt::join(tensor.sizes, ", "));
  if (tensor.device != "cpu") text += " " + tensor.device;
  if (tensor.strides != contiguous_strides(tensor.sizes))
    text += " strides=" + python_tuple(tensor.strides);
  if (tensor.offset != 0) text += fmt::format(" offset={}", tensor.offset);
  if (!tensor.dynamic.empty()) text += " dynamic=" + python_tuple(tensor.dynamic);
  if (tensor.requires_grad) text += " requires_grad";
  if (tensor.zero) text += " ZeroTensor";
  return text;
}

}  // namespace fxr
