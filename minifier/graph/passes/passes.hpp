#pragma once

#include "minifier/graph/pass.hpp"

/// One function for each file in this folder. ../pass.cpp lists them in order.
namespace fxr {

/// The ops that the failure points at, and their neighbours at growing distances.
GraphProposals propose_blamed(const State& state, TensorStore& store);
/// Small windows around the ops that are least like any other. Models repeat their layers.
GraphProposals propose_unusual(const State& state, TensorStore& store);
/// Each half of the graph alone, and the half in the middle.
GraphProposals propose_halves(const State& state, TensorStore& store);
/// The graph without one chunk, for ever smaller chunks.
GraphProposals propose_chunks(const State& state, TensorStore& store);
/// The graph without one op. When none of these fails, the graph is 1-minimal.
GraphProposals propose_single_ops(const State& state, TensorStore& store);
/// The graph without an output and whatever only that output needs.
GraphProposals propose_outputs(const State& state, TensorStore& store);
/// A branch or loop replaced by one of its bodies.
GraphProposals propose_inlining(const State& state, TensorStore& store);
/// An op replaced by one of its operands, in sub-graphs too.
GraphProposals propose_bypasses(const State& state, TensorStore& store);
/// Settings and modes put back to their defaults.
GraphProposals propose_settings(const State& state, TensorStore& store);
/// Inputs put in order of use, or made static, contiguous, unaliased, float32, lower in rank, or
/// free of gradients.
GraphProposals propose_layouts(const State& state, TensorStore& store);
/// A size made smaller wherever it occurs.
GraphProposals propose_sizes(const State& state, TensorStore& store);
/// The same, but only for a small graph whose tensors make each trial slow.
GraphProposals propose_large_sizes(const State& state, TensorStore& store);
/// Input values replaced by ones, a ramp, or seeded noise.
GraphProposals propose_values(const State& state, TensorStore& store);
/// Fewer tensors for an op that takes any number.
GraphProposals propose_shorter_lists(const State& state, TensorStore& store);
/// Public functions and methods in place of operators.
GraphProposals propose_spellings(const State& state, TensorStore& store);

/// A text or a number of the user's replaced by a plain one, in an op's arguments or in an input.
GraphProposals propose_plain_constants(const State& state, TensorStore& store);
/// What those passes, and the ones for settings and values, have left of the user's.
PrivateParts private_parts_of(const Runnable& runnable);

}  // namespace fxr
