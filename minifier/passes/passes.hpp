#pragma once

#include "minifier/pass.hpp"

/// One function for each file in this folder. minifier/pass.cpp lists them in order.
namespace fxr {

/// The ops that the failure points at, and their neighbours at growing distances.
Proposals propose_blamed(const State& state, TensorStore& store);
/// Small windows around the ops that are least like any other. Models repeat their layers.
Proposals propose_unusual(const State& state, TensorStore& store);
/// Each half of the graph alone, and the half in the middle.
Proposals propose_halves(const State& state, TensorStore& store);
/// The graph without one chunk, for ever smaller chunks.
Proposals propose_chunks(const State& state, TensorStore& store);
/// The graph without one op. When none of these fails, the graph is 1-minimal.
Proposals propose_single_ops(const State& state, TensorStore& store);
/// The graph without an output and whatever only that output needs.
Proposals propose_outputs(const State& state, TensorStore& store);
/// A branch or loop replaced by one of its bodies.
Proposals propose_inlining(const State& state, TensorStore& store);
/// An op replaced by one of its operands, in sub-graphs too.
Proposals propose_bypasses(const State& state, TensorStore& store);
/// Settings and modes put back to their defaults.
Proposals propose_settings(const State& state, TensorStore& store);
/// Inputs put in order of use, or made static, contiguous, unaliased, float32, lower in rank, or
/// free of gradients.
Proposals propose_layouts(const State& state, TensorStore& store);
/// A size made smaller wherever it occurs.
Proposals propose_sizes(const State& state, TensorStore& store);
/// Input values replaced by ones, a ramp, or seeded noise.
Proposals propose_values(const State& state, TensorStore& store);

}  // namespace fxr
