#include "minifier/calls/passes.hpp"

#include <set>

#include "harness/graph/cut.hpp"

namespace fxr {
namespace {

using Edit = std::function<void(Scenario&)>;
using StepList = std::vector<Step>;
/// Where a list of steps is: the positions of the repeats around it.
using Path = std::vector<std::ptrdiff_t>;

StepList& steps_at(Scenario& scenario, const Path& path) {
  StepList* steps = &scenario.steps;
  for (const auto position : path) steps = &(*steps)[position].body;
  return *steps;
}

/// Removes a range of steps. Later uses of what they defined get the first input in its place, or
/// with `bypass`, the removed step's own first argument.
void remove_steps(Scenario& scenario, const Path& path, std::ptrdiff_t start, std::ptrdiff_t count,
                  bool bypass) {
  StepList& steps = steps_at(scenario, path);
  std::map<std::string, std::string> stand_ins;
  for (const auto& step : std::span(steps).subspan(start, count)) {
    for (const auto& name : step.outs)
      stand_ins[name] = bypass && !step.args.empty() ? step.args[0] : scenario.inputs.at(0).name;
  }
  const std::function<void(Step&)> repair = [&](Step& step) {
    for (auto& name : step.args) name = stand_ins.contains(name) ? stand_ins[name] : name;
    for (const auto& name : step.outs) stand_ins.erase(name);
    std::ranges::for_each(step.body, repair);
  };
  const auto rest = steps.erase(steps.begin() + start, steps.begin() + start + count);
  std::for_each(rest, steps.end(), repair);
}

void add_step_edits(const StepList& steps, const Path& path, std::vector<Edit>& edits) {
  for (auto width = (std::ssize(steps) + 1) / 2; width > 0; width /= 2) {
    for (auto end = std::ssize(steps); end >= width; end -= width) {
      edits.emplace_back([=](Scenario& s) {
        steps_at(s, path).erase(steps_at(s, path).begin() + end - width,
                                steps_at(s, path).begin() + end);
      });
      for (const bool bypass : {true, false})
        edits.emplace_back([=](Scenario& s) { remove_steps(s, path, end - width, width, bypass); });
    }
  }
  for (std::ptrdiff_t at = 0; at < std::ssize(steps); ++at) {
    if (steps[at].kind != Step::Kind::Repeat) continue;
    edits.emplace_back([=](Scenario& s) {
      StepList& list = steps_at(s, path);
      const StepList body = list[at].body;
      list.insert(list.erase(list.begin() + at), body.begin(), body.end());
    });
    for (const auto count : {std::int64_t{2}, steps[at].count - 1}) {
      if (count >= 2 && count < steps[at].count)
        edits.emplace_back([=](Scenario& s) { steps_at(s, path)[at].count = count; });
    }
    Path inner = path;
    inner.push_back(at);
    add_step_edits(steps[at].body, inner, edits);
  }
}

void add_graph_edits(const std::string& name, const Graph& graph, std::vector<Edit>& edits) {
  const auto tidy = [](Graph& changed) {
    const auto inputs = changed.inputs;
    drop_dead_nodes(changed, {});
    changed.inputs = inputs;
  };
  if (graph.outputs.size() > 1) {
    edits.emplace_back([=](Scenario& s) {
      s.graphs[name].outputs.pop_back();
      tidy(s.graphs[name]);
    });
  }
  for (const auto& node : graph.nodes) {
    for (const auto& operand : node.operands()) {
      edits.emplace_back([=, bypassed = node.name](Scenario& s) {
        substitute(s.graphs[name], {{bypassed, Arg::ref(operand)}});
        tidy(s.graphs[name]);
      });
    }
  }
}

void drop_unused_parts(Scenario& scenario) {
  std::set<std::string> graphs;
  std::set<std::string> read;
  const std::function<void(const Step&)> note = [&](const Step& step) {
    graphs.insert(step.graph);
    read.insert(step.args.begin(), step.args.end());
    std::ranges::for_each(step.body, note);
  };
  const std::function<void(Step&)> trim_outputs = [&](Step& step) {
    while (!step.graph.empty() && step.outs.size() > 1 && !read.contains(step.outs.back()))
      step.outs.pop_back();
    std::ranges::for_each(step.body, trim_outputs);
  };
  std::ranges::for_each(scenario.steps, note);
  std::ranges::for_each(scenario.steps, trim_outputs);
  std::erase_if(scenario.graphs, [&](const auto& entry) { return !graphs.contains(entry.first); });
  std::erase_if(scenario.inputs,
                [&](const ScenarioInput& input) { return !read.contains(input.name); });
}

Proposals<Scenario> applying(const std::vector<Edit>& edits, const Scenario& scenario) {
  Proposals<Scenario> proposals;
  for (const Edit& edit : edits) {
    proposals.push_back({.make = [&scenario, edit] {
      Scenario candidate = scenario;
      edit(candidate);
      drop_unused_parts(candidate);
      return candidate;
    }});
  }
  return proposals;
}

Proposals<Scenario> propose_steps(const Failing<Scenario>& best) {
  std::vector<Edit> edits;
  add_step_edits(best.candidate.steps, {}, edits);
  return applying(edits, best.candidate);
}

Proposals<Scenario> propose_graphs(const Failing<Scenario>& best) {
  std::vector<Edit> edits;
  for (const auto& [name, graph] : best.candidate.graphs) add_graph_edits(name, graph, edits);
  if (best.candidate.grad) edits.emplace_back([](Scenario& s) { s.grad = false; });
  return applying(edits, best.candidate);
}

}  // namespace

std::vector<Pass<Scenario>> scenario_passes() {
  return {{"steps", Stage::Shrink, Then::FirstProposal, propose_steps},
          {"graphs", Stage::Shrink, Then::FirstPass, propose_graphs}};
}

}  // namespace fxr
