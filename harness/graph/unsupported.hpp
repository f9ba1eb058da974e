#pragma once

#include <string>
#include <string_view>

#include "harness/graph/runnable.hpp"

/// What PyTorch writes into graphs, and fxreduce reads but cannot run. A graph that holds any of it
/// is `unsupported`, and never reaches a worker.
namespace fxr {

/// The start of the target that stands for a layer which could not be rebuilt.
inline constexpr std::string_view kLostLayer = "layer.";

/// Whether trials run `torch.ops.higher_order.NAME`.
bool runs_higher_order(std::string_view name);

/// Why a call of `target` cannot be run. Empty for what can be run, and for what PyTorch would not
/// have written.
std::string why_unsupported(std::string_view target);
/// The first such reason in a graph or its context. A trusted graph may call all that torch has.
std::string why_unsupported(const Runnable& runnable);

}  // namespace fxr
