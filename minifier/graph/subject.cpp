#include "minifier/graph/subject.hpp"

#include <utility>

#include "harness/base/hash.hpp"
#include "harness/formats/runnable_json.hpp"
#include "harness/graph/validate.hpp"
#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/tensor_edits.hpp"

namespace fxr {
namespace {

void name_data_by_content(Graph& graph, TensorStore& store) {
  for (auto& input : graph.inputs) {
    if (input.tensor)
      input.tensor->storage.blob = Blob{.path = store.fingerprint(input.tensor->storage)};
  }
  for (auto& body : graph.bodies) name_data_by_content(body, store);
}

/// AOTAutograd merges such inputs, so Inductor has never promised to handle them.
bool writes_to_overlapping_inputs(const Runnable& runnable) {
  if (runnable.context.level != Level::Aten || !runnable.context.backend->takes_aten())
    return false;
  const Graph& graph = runnable.graph;
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    if (!node.op_name().ends_with('_') || node.args.empty()) return false;
    const auto written = std::ranges::find(graph.inputs, node.args[0].text, &Input::name);
    return written != graph.inputs.end() && written->tensor && is_aliased(*written, graph);
  });
}

}  // namespace

std::string graph_key(const Runnable& runnable, TensorStore& store) {
  Runnable same{canonical(runnable.graph), runnable.context};
  name_data_by_content(same.graph, store);
  return digest(dump_json(encode(same)));
}

GraphSubject::Values GraphSubject::use(Values values) {
  return {std::exchange(state_.recording, std::move(values.recording)),
          std::exchange(stale_, values.stale)};
}

const State& GraphSubject::state_of(const Failing<Runnable>& best) {
  state_.runnable = best.candidate;
  state_.verdict = best.verdict;
  return state_;
}

bool GraphSubject::is_valid(const Runnable& runnable) {
  // A pass that proposes an invalid graph has a fault, which must not go unseen.
  validate(runnable);
  return !writes_to_overlapping_inputs(runnable) || writes_to_overlapping_inputs(state_.runnable);
}

std::vector<Pass<Runnable>> GraphSubject::passes() {
  std::vector<Pass<Runnable>> all;
  for (const GraphPass& pass : graph_passes()) {
    const auto propose = [this, &pass](const Failing<Runnable>& best) {
      if (stale_ && pass.stage == Stage::Shrink)
        use({.recording = runner_.record(best.candidate, true).recording});
      return pass.propose(state_of(best), store_);
    };
    all.push_back({pass.name, pass.stage, pass.then, propose, pass.disguises});
  }
  return all;
}

PrivateParts GraphSubject::private_parts(const Runnable& runnable) {
  return private_parts_of(runnable);
}

std::vector<std::string> GraphSubject::parts(const Runnable& runnable) {
  std::vector<std::string> names;
  names.reserve(runnable.graph.nodes.size());
  for (const auto& node : runnable.graph.nodes) names.push_back(node.name);
  return names;
}

void GraphSubject::on_change(std::string_view pass) {
  const auto all = graph_passes();
  const auto found = std::ranges::find(all, pass, &GraphPass::name);
  stale_ |= found == all.end() || found->changes_values;
}

}  // namespace fxr
