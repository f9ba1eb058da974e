#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "minifier/passes/passes.hpp"

namespace fxr {
namespace {

/// Proposes to put one field of the context back to its default, unless it is there already.
template <typename T>
void propose_reset(const State& state, T Context::*field, std::string variant,
                   Proposals& proposals) {
  if (state.program.context.*field == Context{}.*field) return;
  const auto reset = [field](Program& program) {
    program.context.*field = Context{}.*field;
    return true;
  };
  proposals.push_back(changing(state, reset, std::move(variant)));
}

/// Proposes to drop each entry of one table of the context. `variant` takes its key and value.
void propose_drops(const State& state, std::map<std::string, Arg> Context::*table,
                   fmt::format_string<const std::string&, std::string> variant,
                   Proposals& proposals) {
  for (const auto& entry : state.program.context.*table) {
    const auto drop = [table, key = entry.first](Program& program) {
      return (program.context.*table).erase(key) > 0;
    };
    proposals.push_back(
        changing(state, drop, fmt::format(variant, entry.first, to_python(entry.second))));
  }
}

/// Drops what most failures do not need, in one step.
bool drop_usual_extras(Program& program) {
  Context& context = program.context;
  const bool any = !context.config.empty() || !context.switches.empty() || !context.role.empty() ||
                   context.seed != 0;
  context.config.clear();
  context.switches.clear();
  context.role.clear();
  context.seed = 0;
  return any;
}

bool uses(const Graph& graph, std::string_view part) {
  const auto has = [&](const Node& node) { return node.target.find(part) != std::string::npos; };
  return std::ranges::any_of(graph.nodes, has) ||
         std::ranges::any_of(graph.bodies, [&](const Graph& body) { return uses(body, part); });
}

}  // namespace

Proposals propose_settings(const State& state, TensorStore& /*store*/) {
  const Context& context = state.program.context;
  Proposals proposals{changing(state, drop_usual_extras)};
  // Each trial of a hang costs the whole time limit.
  if (state.verdict.outcome == Outcome::Timeout) return proposals;
  propose_drops(state, &Context::config, "without `{} = {}`", proposals);
  propose_drops(state, &Context::switches, "without `{}({})`", proposals);
  propose_reset(state, &Context::backward, "without the backward pass", proposals);
  if (!context.backward) propose_reset(state, &Context::grad, "under `torch.no_grad()`", proposals);
  propose_reset(state, &Context::role, "unless Inductor is told that it is for " + context.role,
                proposals);
  propose_reset(state, &Context::autocast, "without autocast", proposals);
  propose_reset(state, &Context::matmul_precision, "without TF32", proposals);
  propose_reset(state, &Context::cudnn_tf32, "with TF32 in cuDNN", proposals);
  propose_reset(state, &Context::seed, "with seed 0", proposals);
  propose_reset(state, &Context::env, "without its environment variables", proposals);
  if (!uses(state.program.graph, "c10d")) propose_reset(state, &Context::groups, "", proposals);
  if (!uses(state.program.graph, "triton")) propose_reset(state, &Context::kernels, "", proposals);
  propose_reset(state, &Context::imports, "", proposals);
  return proposals;
}

}  // namespace fxr
