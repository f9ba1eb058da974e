#pragma once

#include <cstdint>
#include <string_view>

namespace fxr {

/// What it takes to turn a class of torch.nn into a call. In names, `#` is a rank.
struct LayerKind {
  enum class Weights : std::uint8_t {
    None,
    Linear,
    Convolution,
    Transposed,
    BatchNorm,
    InstanceNorm,
    LayerNorm,
    GroupNorm,
    Embedding,
    PRelu,
  };

  std::string_view type;
  std::string_view function;  ///< in torch.nn.functional, unless it has a dot
  /// The constructor's, in order, with a default where the function's is another. Of a layer with
  /// no weights, each is also a keyword of the function.
  std::string_view parameters{};
  Weights weights = Weights::None;
};

const LayerKind* find_layer_kind(std::string_view type);

}  // namespace fxr
