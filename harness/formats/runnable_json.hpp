#pragma once

#include "harness/base/json.hpp"
#include "harness/graph/recording.hpp"
#include "harness/graph/runnable.hpp"

/// The JSON form of the IR, which workers and bundles share. Decoding throws Malformed or a JSON
/// exception, and does not validate.
namespace fxr {

Json encode(const Arg& arg);
Json encode(const Tensor& tensor);
Json encode(const Value& value);
Json encode(const Graph& graph);
Json encode(const Runnable& runnable);

Arg decode_arg(const Json& json);
Value decode_value(const Json& json);
Runnable decode_runnable(const Json& json);

}  // namespace fxr
