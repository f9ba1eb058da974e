#include "minifier/calls/passes/passes.hpp"

namespace fxr {
namespace {

/// Calls `take` with ranges of `count` things: all of them first, then ever shorter ones.
void each_range(std::ptrdiff_t count,
                const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& take) {
  for (auto width = count; width > 0; width = width == 1 ? 0 : (width + 1) / 2) {
    for (std::ptrdiff_t start = 0; start < count; start += width)
      take(start, std::min(start + width, count));
  }
}

/// Whatever used those outputs gets an input instead.
void remove_outputs(const std::string& name, std::ptrdiff_t start, std::ptrdiff_t end,
                    Scenario& scenario) {
  std::map<std::string, std::string> stand_ins;
  each_step(scenario.steps, [&](Step& step) {
    for (auto& arg : step.args) arg = stand_ins.contains(arg) ? stand_ins[arg] : arg;
    for (const auto& out : step.outs) stand_ins.erase(out);
    if (step.graph != name || start >= std::ssize(step.outs)) return;
    const auto first = step.outs.begin() + start;
    const auto last = step.outs.begin() + std::min(end, std::ssize(step.outs));
    for (auto out = first; out != last; ++out) stand_ins[*out] = stand_in_for(step, *out, scenario);
    step.outs.erase(first, last);
  });
  Graph& graph = scenario.graphs.at(name);
  graph.outputs.erase(graph.outputs.begin() + start, graph.outputs.begin() + end);
  drop_idle_nodes(graph);
}

bool is_returned(const Node& node, const Graph& graph) {
  return std::ranges::count(graph.outputs, node.name, &Arg::text) > 0;
}

/// An output must still be computed, or it would not lie in the graph's pool.
void cut_out(const std::string& name, std::ptrdiff_t start, std::ptrdiff_t end,
             Scenario& scenario) {
  Graph& graph = scenario.graphs.at(name);
  const auto used = used_names(graph);
  for (auto at = end; at-- > start;) {
    const Node& node = graph.nodes[at];
    const Likeness* like = value_of(name, node.name, scenario);
    if (is_returned(node, graph) || (like == nullptr && used.contains(node.name))) continue;
    if (like != nullptr) {
      graph.inputs.push_back({.name = node.name});
      const auto input = add_input(*like, scenario);
      each_step(scenario.steps, [&](Step& step) {
        if (step.graph == name) step.args.push_back(input);
      });
    }
    graph.nodes.erase(graph.nodes.begin() + at);
  }
  drop_idle_nodes(graph);
}

}  // namespace

Proposals<Scenario> propose_fewer_outputs(const Failing<Scenario>& best) {
  std::vector<ScenarioEdit> edits;
  for (const auto& entry : best.candidate.graphs) {
    const auto count = std::ssize(entry.second.outputs);
    each_range(count, [&](std::ptrdiff_t start, std::ptrdiff_t end) {
      if (end - start < count)
        edits.emplace_back(
            [=, name = entry.first](Scenario& s) { remove_outputs(name, start, end, s); });
    });
  }
  return applying(edits, best.candidate);
}

Proposals<Scenario> propose_cuts(const Failing<Scenario>& best) {
  if (!best.candidate.values) return {};
  // The largest cuts of all graphs come before the smaller ones of any.
  std::multimap<std::ptrdiff_t, ScenarioEdit, std::greater<>> by_size;
  for (const auto& entry : best.candidate.graphs) {
    each_range(std::ssize(entry.second.nodes), [&](std::ptrdiff_t start, std::ptrdiff_t end) {
      by_size.emplace(end - start,
                      [=, name = entry.first](Scenario& s) { cut_out(name, start, end, s); });
    });
  }
  std::vector<ScenarioEdit> edits{[](Scenario& s) {
    for (const auto& [name, graph] : s.graphs) cut_out(name, 0, std::ssize(graph.nodes), s);
  }};
  for (auto& entry : by_size) edits.push_back(std::move(entry.second));
  return applying(edits, best.candidate);
}

Proposals<Scenario> propose_operands(const Failing<Scenario>& best) {
  std::vector<ScenarioEdit> edits;
  for (const auto& entry : best.candidate.graphs) {
    for (const auto& node : entry.second.nodes) {
      for (const auto& operand : node.operands()) {
        edits.emplace_back([=, name = entry.first, bypassed = node.name](Scenario& s) {
          substitute(s.graphs[name], {{bypassed, Arg::ref(operand)}});
          drop_idle_nodes(s.graphs[name]);
        });
      }
    }
  }
  return applying(edits, best.candidate);
}

}  // namespace fxr
