#pragma once

#include "harness/graph/graph.hpp"
#include "harness/graph/store.hpp"

/// Changes to a tensor that keep its values. Each gives false for one that is too large to edit
/// in memory.
namespace fxr {

enum class Order : std::uint8_t {
  Contiguous,
  AsItIs,  ///< the dimensions stay in their order in memory
};

/// Moves the tensor's elements to a new storage, named after `owner`, that just holds them.
bool repack(Tensor& tensor, const std::string& owner, Order order, TensorStore& store);
/// Also false unless the tensor has another floating-point type.
bool convert_to_float32(Tensor& tensor, TensorStore& store);

bool is_aliased(const Input& input, const Graph& graph);

}  // namespace fxr
