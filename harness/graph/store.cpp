#include "harness/graph/store.hpp"

#include <fmt/format.h>

#include "harness/base/hash.hpp"

namespace fxr {

Blob TensorStore::put(std::string_view bytes) {
  make_directory(folder_);
  const auto path = folder_ / digest(bytes);
  if (!is_file(path)) write_file(path, bytes);
  return {.path = path};
}

fs::path TensorStore::new_file() {
  make_directory(folder_);
  return folder_ / fmt::format("file-{}", files_++);
}

std::string TensorStore::read(const Storage& storage) {
  return read_range(storage.blob.value().path, storage.blob->offset, storage.bytes);
}

std::string TensorStore::gather(const Tensor& tensor) {
  const auto width = tensor.type().size;
  const auto count = tensor.elements();
  if (count == 0) return "";
  const Blob& blob = tensor.storage.blob.value();
  const auto start = tensor.offset * width;
  const auto source = read_range(blob.path, blob.offset + start, tensor.extent() - start);
  std::string out;
  for (std::int64_t element = 0; element < count; ++element) {
    std::int64_t position = 0;
    std::int64_t rest = element;
    for (std::size_t dim = tensor.sizes.size(); dim-- > 0; rest /= tensor.sizes[dim]) {
      position += rest % tensor.sizes[dim] * tensor.strides[dim];
    }
    out.append(source, position * width, width);
  }
  return out;
}

std::string TensorStore::fingerprint(const Storage& storage) {
  if (!storage.blob) {
    const Fill& fill = storage.fill;
    return fmt::format("fill {} {} {} {}", static_cast<int>(fill.kind), fill.seed, fill.low,
                       fill.high);
  }
  auto& known = fingerprints_[{storage.blob->path, storage.blob->offset, storage.bytes}];
  if (known.empty()) {
    for_each_piece(storage,
                   [&](const std::string& piece) { known = digest(known + digest(piece)); });
  }
  return known;
}

}  // namespace fxr
