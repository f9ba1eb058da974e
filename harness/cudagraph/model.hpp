#pragma once

#include "harness/cudagraph/plan.hpp"

/// The lifetime model: which outputs CUDA graph trees may reuse, and when. It needs no torch.
namespace fxr {

/// The history of a tensor in a graph's pool. Ops are known by their positions in the plan.
struct Lifetime {
  std::size_t made = 0;
  std::optional<std::size_t> output{};  ///< none for what a forward pass saves for its backward
  std::string kept = "reference";
  std::optional<std::size_t> kept_at{};
  std::size_t killed = 0;
};

struct Prediction {
  std::int64_t generation = 0;
  bool starts_generation = false;
  bool reads = false;               ///< the op reads a tensor
  std::optional<Lifetime> stale{};  ///< the first dead tensor that it reads
};

/// One prediction for each op. Throws InputError for a backward pass that torch would refuse.
std::vector<Prediction> predict(const Scenario& scenario, const Plan& plan);

}  // namespace fxr
