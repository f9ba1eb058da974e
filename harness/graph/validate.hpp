#pragma once

#include "harness/graph/runnable.hpp"

/// Each of these throws Malformed, with the cause, for something that must not reach a worker or
/// a written script.
namespace fxr {

void validate(const Tensor& tensor);
/// Checks the target, keywords and literals against the allow-list; not what it refers to.
void validate(const Node& node, bool trusted = false);
/// Also checks that names are unique and defined before use.
void validate(const Graph& graph, bool trusted = false);
void validate(const Runnable& runnable);

/// For a user's own graph, or one whose code they allow: marks it trusted if it needs that.
void trust_as_needed(Runnable& runnable);

}  // namespace fxr
