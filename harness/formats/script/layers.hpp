#pragma once

#include "harness/formats/script/tensors.hpp"

namespace fxr {

/// A layer of torch.nn, as the calls that it makes one after another. Identity makes none.
struct Layer {
  /// Each lacks the arguments that the layer is called with. References are keys of `weights`.
  std::vector<Node> calls{};
  Variables weights{};
};

/// Reads `attribute = built`, where `built` is a layer's repr or a call of its class, such as
/// `nn.Linear(8, 4).cuda()`. That holds no weights, so they are guessed. The layer is training
/// unless the script says otherwise. Gives nothing for a layer that it cannot rebuild. Throws
/// Malformed.
std::optional<Layer> read_layer(const std::string& attribute, const Expr& built, Reading& reading);

}  // namespace fxr
