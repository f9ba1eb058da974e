#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/graph/promises.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

/// Proposes to put one field of the context back to its default, unless it is there already.
template <typename T>
void propose_reset(const State& state, T Context::*field, std::string variant,
                   GraphProposals& proposals) {
  if (state.runnable.context.*field == Context{}.*field) return;
  const auto reset = [field](Runnable& runnable) {
    runnable.context.*field = Context{}.*field;
    return true;
  };
  proposals.push_back(changing(state, reset, std::move(variant)));
}

GraphProposal dropping(const State& state, std::map<std::string, Arg> Context::*table,
                       const std::string& key, std::string variant) {
  const auto drop = [table, key](Runnable& runnable) {
    return (runnable.context.*table).erase(key) > 0;
  };
  return changing(state, drop, std::move(variant));
}

bool drop_promises(Runnable& runnable, std::vector<std::size_t> Promises::*kind) {
  Promises promises = promises_of(runnable.graph);
  const bool any = !std::exchange(promises.*kind, {}).empty();
  set_promises(runnable.graph, promises);
  return any;
}

/// Drops what most failures do not need, in one step.
bool drop_usual_extras(Runnable& runnable) {
  Context& context = runnable.context;
  const auto switches = std::erase_if(
      context.modes, [](const auto& entry) { return find_mode(entry.first)->field.empty(); });
  const bool any =
      !context.config.empty() || switches > 0 || !context.role.empty() || context.seed != 0;
  context.config.clear();
  context.role.clear();
  context.seed = 0;
  const bool had_static = drop_promises(runnable, &Promises::static_inputs);
  return drop_promises(runnable, &Promises::visible_outputs) || had_static || any;
}

bool uses(const Graph& graph, std::string_view part) {
  const auto has = [&](const Node& node) { return node.target.find(part) != std::string::npos; };
  return std::ranges::any_of(graph.nodes, has) ||
         std::ranges::any_of(graph.bodies, [&](const Graph& body) { return uses(body, part); });
}

}  // namespace

GraphProposals propose_settings(const State& state, TensorStore& /*store*/) {
  const Context& context = state.runnable.context;
  GraphProposals proposals{changing(state, drop_usual_extras)};
  // Each trial of a hang costs the whole time limit.
  if (state.verdict.outcome == Outcome::Timeout) return proposals;
  for (const auto& [key, value] : context.config) {
    proposals.push_back(dropping(state, &Context::config, key,
                                 fmt::format("without `{} = {}`", key, to_python(value))));
  }
  for (const auto& [key, value] : context.modes) {
    const Mode& mode = *find_mode(key);
    proposals.push_back(dropping(
        state, &Context::modes, key,
        mode.without.empty() ? "without `" + mode.source(value) + "`" : std::string(mode.without)));
  }
  propose_reset(state, &Context::backward, "without the backward pass", proposals);
  if (!context.backward) propose_reset(state, &Context::grad, "under `torch.no_grad()`", proposals);
  propose_reset(state, &Context::role, "unless Inductor is told that it is for " + context.role,
                proposals);
  for (const auto& [kind, variant] :
       {std::pair(&Promises::static_inputs, "unless Inductor is told which inputs are static"),
        std::pair(&Promises::visible_outputs, "if Inductor may choose its outputs' strides")}) {
    proposals.push_back(changing(
        state, [which = kind](Runnable& runnable) { return drop_promises(runnable, which); },
        variant));
  }
  propose_reset(state, &Context::seed, "with seed 0", proposals);
  propose_reset(state, &Context::env, "without its environment variables", proposals);
  if (!uses(state.runnable.graph, "c10d")) propose_reset(state, &Context::groups, "", proposals);
  if (!uses(state.runnable.graph, "triton")) propose_reset(state, &Context::kernels, "", proposals);
  propose_reset(state, &Context::imports, "", proposals);
  return proposals;
}

}  // namespace fxr
