#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "harness/graph/tensor.hpp"

namespace fxr {

/// What a node gave when the graph ran in eager mode.
struct Value {
  enum class Kind : std::uint8_t {
    Opaque,    ///< cannot be written down, so its producer cannot be cut
    Literal,   ///< `literal`
    Symbolic,  ///< an integer that follows the input sizes; `literal` is its hint
    Tensor,
    Sequence,  ///< `items`
  };
  Kind kind = Kind::Opaque;
  Arg literal{};
  Tensor tensor{};
  std::vector<Value> items{};
};

/// One eager run of a graph. If the run failed, the values end at the node that failed.
struct Recording {
  std::unordered_map<std::string, Value> values;
  std::unordered_set<std::string> unrepeatable;  ///< random or uninitialised results
  std::unordered_set<std::string> mutating;      ///< nodes that write to an operand
  std::unordered_set<std::string> reshaped;      ///< views that eager can only do by copying

  [[nodiscard]] const Value* find(const std::string& name) const {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : &found->second;
  }
  [[nodiscard]] const Tensor* tensor(const std::string& name) const {
    const auto* value = find(name);
    return value != nullptr && value->kind == Value::Kind::Tensor ? &value->tensor : nullptr;
  }
};

}  // namespace fxr
