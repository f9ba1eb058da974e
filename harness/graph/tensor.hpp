#pragma once

#include <optional>
#include <string>

#include "harness/graph/arg.hpp"
#include "harness/graph/dtype.hpp"

namespace fxr {

/// The most bytes that one storage may declare.
inline constexpr std::int64_t kMaxStorageBytes = std::int64_t{256} << 30U;
inline constexpr std::size_t kMaxRank = 64;

/// Where a storage's bytes lie. Only a TensorStore and the workers look inside.
struct Blob {
  std::string path;
  std::int64_t offset = 0;
};

/// A recipe for the elements of a storage that has no saved bytes.
struct Fill {
  enum class Kind : std::uint8_t {
    Normal,    ///< seeded; for integers and bools, uniform in [low, high)
    Constant,  ///< every element is `low`
    Ramp,      ///< 1, 2, 3...
    RngState,  ///< the bytes of a seeded generator; the first eager run saves them
  };
  Kind kind = Kind::Normal;
  std::int64_t seed = 0;
  std::int64_t low = 0;
  std::int64_t high = 2;
};

/// Tensors whose storages have the same `id` alias each other; the first one gives the content.
struct Storage {
  std::string id;
  std::int64_t bytes = 0;
  std::optional<Blob> blob{};
  Fill fill{};
  /// The source had no data, so `fill` is ours to choose.
  bool guessed = false;
};

/// Everything about a tensor that can keep a compiler bug alive.
struct Tensor {
  std::string dtype = "float32";
  std::string device = "cpu";
  Sizes sizes{};
  Sizes strides{};
  std::int64_t offset = 0;
  Sizes dynamic{};  ///< the dimensions whose size is symbolic; `sizes` holds their hints
  bool requires_grad = false;
  bool leaf = true;
  bool zero = false;  ///< a ZeroTensor, which has no memory
  bool conj = false;
  bool neg = false;
  Storage storage{};

  [[nodiscard]] const Dtype& type() const { return dtype_named(dtype); }
  /// These two throw Malformed for negative or overflowing sizes.
  [[nodiscard]] std::int64_t elements() const;
  /// How many bytes of the storage the tensor reaches, counted from its start.
  [[nodiscard]] std::int64_t extent() const;
  /// Contiguous, and exactly as large as its storage.
  [[nodiscard]] bool is_plain() const;
};

Sizes contiguous_strides(const Sizes& sizes);
/// A contiguous tensor that owns a storage of guessed content.
Tensor plain_tensor(std::string storage_id, const Dtype& dtype, Sizes sizes,
                    std::string device = "cpu");
/// As in `f32[2, 8]`, followed by whatever is unusual about the tensor.
std::string describe(const Tensor& tensor);

/// Arithmetic on sizes from files. Both throw Malformed on overflow.
std::int64_t checked_add(std::int64_t a, std::int64_t b);
std::int64_t checked_multiply(std::int64_t a, std::int64_t b);

}  // namespace fxr
