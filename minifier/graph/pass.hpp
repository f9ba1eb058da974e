#pragma once

#include <span>

#include "harness/graph/cut.hpp"
#include "harness/graph/store.hpp"
#include "harness/trial/first_trial.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// The best graph so far, what its nodes give in eager mode, and how it fails.
using State = TriedGraph;
using GraphProposal = Proposal<Runnable>;
using GraphProposals = Proposals<Runnable>;

/// A Pass, as a graph's are written.
struct GraphPass {
  std::string_view name;
  Stage stage;
  Then then;
  bool changes_values;  ///< the recording no longer holds after it
  GraphProposals (*propose)(const State&, TensorStore&);
  bool disguises = false;
};

/// In the order that they are tried.
std::span<const GraphPass> graph_passes();

/// A proposal to keep only the units at `keep`.
GraphProposal keeping(const State& state, Positions keep, Expose expose = Expose::Sinks);
/// A proposal to apply `change` to a copy of the graph. `change` returns whether it could.
GraphProposal changing(const State& state, std::function<bool(Runnable&)> change,
                       std::string variant = {}, std::string topic = {});

}  // namespace fxr
