#include "minifier/calls/passes/passes.hpp"

#include "minifier/share/constants.hpp"

#include <set>

namespace fxr {
namespace {

void drop_unused_arguments(const std::string& name, Graph& graph, Scenario& scenario) {
  const auto used = used_names(graph);
  for (auto at = std::ssize(graph.inputs); at-- > 0;) {
    if (used.contains(graph.inputs[at].name)) continue;
    graph.inputs.erase(graph.inputs.begin() + at);
    each_step(scenario.steps, [&](Step& step) {
      if (step.graph == name && at < std::ssize(step.args)) step.args.erase(step.args.begin() + at);
    });
  }
}

/// An input can be neither dropped nor overwritten, so such a step goes with the output it was for.
void drop_idle_steps(std::vector<Step>& steps, const Scenario& scenario) {
  std::erase_if(steps, [&](const Step& step) {
    return (step.kind == Step::Kind::Drop || step.kind == Step::Kind::Read) &&
           std::ranges::count(scenario.inputs, step.args[0], &ScenarioInput::name) > 0;
  });
  for (auto& step : steps) drop_idle_steps(step.body, scenario);
}

void drop_unused_parts(Scenario& scenario) {
  for (auto& [name, graph] : scenario.graphs) drop_unused_arguments(name, graph, scenario);
  drop_idle_steps(scenario.steps, scenario);
  std::set<std::string> graphs;
  std::set<std::string> read;
  each_step(scenario.steps, [&](const Step& step) {
    graphs.insert(step.graph);
    read.insert(step.args.begin(), step.args.end());
  });
  std::erase_if(scenario.graphs, [&](const auto& entry) { return !graphs.contains(entry.first); });
  std::erase_if(scenario.inputs,
                [&](const ScenarioInput& input) { return !read.contains(input.name); });
}

/// Makes the script shorter and plainer.
Proposals<Scenario> propose_plainer(const Failing<Scenario>& best) {
  const Scenario& scenario = best.candidate;
  std::vector<ScenarioEdit> edits;
  if (scenario.grad) edits.emplace_back([](Scenario& s) { s.grad = false; });
  if (scenario.rounds > 1) edits.emplace_back([](Scenario& s) { s.rounds = 1; });
  edits.emplace_back([](Scenario& s) {
    for (auto& input : s.inputs) input.kind = ScenarioInput::Kind::Fresh;
  });
  for (std::size_t i = 0; i < scenario.inputs.size(); ++i) {
    if (scenario.inputs[i].kind != ScenarioInput::Kind::Fresh)
      edits.emplace_back([i](Scenario& s) { s.inputs[i].kind = ScenarioInput::Kind::Fresh; });
  }
  return applying(edits, scenario);
}

Proposals<Scenario> propose_plain_constants(const Failing<Scenario>& best) {
  std::vector<ScenarioEdit> edits;
  for (const auto& entry : best.candidate.graphs) {
    for (const auto& edit : plain_constant_edits(entry.second))
      edits.emplace_back(
          [edit, name = entry.first](Scenario& scenario) { edit(scenario.graphs.at(name)); });
  }
  return applying(edits, best.candidate);
}

}  // namespace

std::vector<Pass<Scenario>> scenario_passes() {
  return {{"steps", Stage::Shrink, Then::NextProposal, propose_steps},
          {"cuts", Stage::Shrink, Then::NextProposal, propose_cuts},
          {"outputs", Stage::Shrink, Then::NextProposal, propose_fewer_outputs},
          {"operands", Stage::Shrink, Then::NextProposal, propose_operands},
          {"settings", Stage::Shrink, Then::NextProposal, propose_plainer},
          {"plain constants", Stage::Polish, Then::FirstProposal, propose_plain_constants, true}};
}

Proposals<Scenario> applying(const std::vector<ScenarioEdit>& edits, const Scenario& scenario) {
  Proposals<Scenario> proposals;
  for (const ScenarioEdit& edit : edits) {
    proposals.push_back({.make = [&scenario, edit] {
      Scenario candidate = scenario;
      edit(candidate);
      drop_unused_parts(candidate);
      return candidate;
    }});
  }
  return proposals;
}

void each_step(std::vector<Step>& steps, const std::function<void(Step&)>& visit) {
  for (auto& step : steps) {
    visit(step);
    each_step(step.body, visit);
  }
}

const Likeness* value_of(const std::string& graph, const std::string& node,
                         const Scenario& scenario) {
  if (!scenario.values || !scenario.values->contains(graph)) return nullptr;
  const auto& values = scenario.values->at(graph);
  const auto found = values.find(node);
  return found == values.end() ? nullptr : &found->second;
}

std::string add_input(const Likeness& like, Scenario& scenario) {
  for (auto number = scenario.inputs.size();; ++number) {
    const auto name = "x" + std::to_string(number);
    if (std::ranges::count(scenario.inputs, name, &ScenarioInput::name) == 0)
      return scenario.inputs.emplace_back(ScenarioInput{name, like}).name;
  }
}

std::string stand_in_for(const Step& step, const std::string& out, Scenario& scenario) {
  const auto at = static_cast<std::size_t>(std::ranges::find(step.outs, out) - step.outs.begin());
  const Likeness* like =
      step.graph.empty()
          ? nullptr
          : value_of(step.graph, scenario.graphs.at(step.graph).outputs.at(at).text, scenario);
  if (like != nullptr) return add_input(*like, scenario);
  return scenario.inputs.empty() ? out : scenario.inputs[0].name;
}

}  // namespace fxr
