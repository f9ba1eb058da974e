#pragma once

#include "harness/graph/runnable.hpp"

/// Each of these throws Malformed, with the cause, for something that must not reach a worker or
/// a written script.
namespace fxr {

void validate(const Tensor& tensor);
/// Checks the target, keywords and literals against the allow-list; not what it refers to.
void validate(const Node& node);
/// Also checks that names are unique and defined before use.
void validate(const Graph& graph);
void validate(const Runnable& runnable);

}  // namespace fxr
