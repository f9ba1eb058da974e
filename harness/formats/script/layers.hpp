#pragma once

#include "harness/formats/script/tensors.hpp"

namespace fxr {

/// A layer of torch.nn, as the one call that it makes.
struct Layer {
  /// Lacks its first argument. Its references are keys of `weights`. An empty target is Identity.
  Node call;
  Variables weights{};
};

/// Reads `attribute = printed`, where `printed` is a layer's repr such as `Linear(8, 4).cuda()`.
/// A repr holds neither weights nor mode, so the weights are guessed and the layer is training, as
/// when PyTorch runs the script. Gives nothing for any other class. Throws Malformed.
std::optional<Layer> read_layer(const std::string& attribute, std::string_view printed,
                                Reading& reading);

}  // namespace fxr
