#pragma once

#include <span>
#include <string_view>

namespace fxr {

/// One way to run a graph. The worker's trial/run.py holds the code for each.
struct Backend {
  std::string_view name;
  std::string_view stage;         ///< what is at fault if a failure first shows under it
  std::string_view torch_name{};  ///< its name to torch.compile, if it goes through that
  std::string_view helper{};      ///< or else the function by which a repro.py prepares it
  bool compiles = true;           ///< if not, eager execution is itself under test
  bool builds_kernels = false;    ///< with Inductor
  bool runs_in_cpp = false;       ///< in the libtorch worker, which has no backward pass
  bool uses_trees = false;        ///< it always asks for CUDA graph trees
  bool captures = false;          ///< a CUDA graph

  /// Whether an ATen graph can go straight to it, past Dynamo and AOTAutograd.
  [[nodiscard]] bool takes_aten() const { return builds_kernels && !runs_in_cpp; }
  [[nodiscard]] bool stops_above_inductor() const { return !torch_name.empty() && !builds_kernels; }
  /// Whether it can run a trial with no Python at all.
  [[nodiscard]] bool stands_alone() const { return runs_in_cpp && !builds_kernels; }
};

/// Those that go through torch.compile come cheapest first.
std::span<const Backend> backends();
/// The first row whose `field` is `value`, or null.
const Backend* find_backend(std::string_view Backend::*field, std::string_view value);

const Backend& eager_backend();
const Backend& default_backend();
/// CUDA graph trees around eager kernels.
const Backend& trees_backend();
/// The one that PyTorch's AOTInductor launchers mean.
const Backend& packaging_backend();

}  // namespace fxr
