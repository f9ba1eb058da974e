#pragma once

#include <map>
#include <string>
#include <tuple>

#include "harness/base/files.hpp"
#include "harness/graph/tensor.hpp"

namespace fxr {

/// Keeps tensor bytes on disk. Blobs may also point into files that it does not own.
class TensorStore {
 public:
  explicit TensorStore(fs::path folder) : folder_(std::move(folder)) {}

  /// Saves `bytes`, once for each distinct content.
  Blob put(std::string_view bytes);
  /// A path in the store for a file that the caller writes itself.
  fs::path new_file();

  /// All the bytes of a storage that has a blob.
  static std::string read(const Storage& storage);
  /// The elements of a tensor that has a blob, in row-major order.
  static std::string gather(const Tensor& tensor);

  /// Equal for storages of equal content, wherever it lies. Each blob is read once.
  std::string fingerprint(const Storage& storage);

 private:
  fs::path folder_;
  int files_ = 0;
  std::map<std::tuple<std::string, std::int64_t, std::int64_t>, std::string> fingerprints_;
};

/// Calls `take` on successive pieces of a storage's blob, so that it is never in memory whole.
template <typename Take>
void for_each_piece(const Storage& storage, const Take& take) {
  constexpr std::int64_t kPiece = 4 << 20;
  const Blob& blob = storage.blob.value();
  for (std::int64_t done = 0; done < storage.bytes; done += kPiece) {
    take(read_range(blob.path, blob.offset + done, std::min(kPiece, storage.bytes - done)));
  }
}

}  // namespace fxr
