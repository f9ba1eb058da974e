#include "harness/cudagraph/plan.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMaxOps = 200000;

/// Ops whose result shares its first argument's memory, always or nearly always.
bool is_view(const Node& node) {
  if (node.is_getitem()) return node.operands().size() == 1;
  return one_of(node.op_name(),
                {"T",      "mT",    "t",       "transpose",  "permute", "view",      "view_as",
                 "detach", "data",  "squeeze", "unsqueeze",  "expand",  "expand_as", "narrow",
                 "select", "slice", "alias",   "as_strided", "unbind",  "split",     "chunk"});
}

std::optional<std::size_t> position_of(const auto& named, const std::string& name) {
  const auto found =
      std::ranges::find_if(named, [&](const auto& item) { return item.name == name; });
  return found == named.end() ? std::nullopt : std::optional<std::size_t>(found - named.begin());
}

PlannedGraph planned_form(const std::string& name, Graph graph, bool cache_is_filled) {
  auto inputs = graph.inputs;
  for (const auto& node : std::vector(graph.nodes)) {
    if (node.target != kCached) continue;
    const auto position = static_cast<std::ptrdiff_t>(position_of(graph.nodes, node.name).value());
    const Arg value = graph.nodes[position].args[0];
    graph.nodes.erase(graph.nodes.begin() + position);
    if (cache_is_filled) {
      inputs.push_back({.name = node.name});
    } else {
      substitute(graph, {{node.name, value}});
      graph.outputs.push_back(value);
    }
  }
  drop_idle_nodes(graph);
  // Dynamo leaves out the arguments that a function does not use, so a call does not read them.
  PlannedGraph planned{.name = name, .graph = std::move(graph), .used_arguments = {}};
  const auto used = used_names(planned.graph);
  planned.graph.inputs.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!used.contains(inputs[i].name)) continue;
    planned.graph.inputs.push_back(inputs[i]);
    planned.used_arguments.push_back(i);
  }
  return planned;
}

class Planner {
 public:
  explicit Planner(const Scenario& scenario) : scenario_(scenario) {
    for (const auto& input : scenario.inputs) inputs_.insert(input.name);
  }

  Plan run() {
    for (round_ = 0; round_ < scenario_.rounds; ++round_) {
      add(scenario_.steps);
      add_op({.kind = Step::Kind::Drop, .args = {defined_.begin(), defined_.end()}});
      defined_.clear();
    }
    return std::move(plan_);
  }

 private:
  [[noreturn]] void fail(const Step& step, const std::string& cause) const {
    throw InputError(scenario_.file, step.line, cause);
  }

  void add_op(Step step, std::size_t graph = 0) {
    if (plan_.ops.size() > kMaxOps)
      fail(step, fmt::format("the scenario unrolls to over the limit of {} steps", kMaxOps));
    plan_.ops.push_back({.step = std::move(step), .graph = graph, .round = round_});
  }

  void add(const std::vector<Step>& steps) {
    for (const auto& step : steps) {
      for (std::int64_t i = 0; i < step.count; ++i) add(step.body);
      if (step.kind == Step::Kind::Repeat && step.body.empty())
        fail(step, "this repeat has no steps");
      if (step.kind == Step::Kind::Repeat) continue;
      follow_names(step);
      step.graph.empty() ? add_op(step) : add_call(step);
    }
  }

  void follow_names(const Step& step) {
    for (const auto& name : step.args) {
      if (!defined_.contains(name) && !inputs_.contains(name))
        fail(step, name + " is not defined at this step");
    }
    for (const auto& name : step.kind == Step::Kind::Drop ? step.args : step.outs) {
      if (inputs_.contains(name))
        fail(step, fmt::format(
                       "{0} is an input, so it cannot change; start with {{keep: {0}, as: state}}",
                       name));
      step.kind == Step::Kind::Drop ? void(defined_.erase(name)) : void(defined_.insert(name));
    }
  }

  void add_call(Step step) {
    if (!scenario_.graphs.contains(step.graph)) fail(step, "there is no graph " + step.graph);
    const Graph& graph = scenario_.graphs.at(step.graph);
    if (step.args.size() != graph.inputs.size() || step.outs.size() > graph.outputs.size()) {
      fail(step, fmt::format("{} takes {} and gives {}", step.graph,
                             plural(graph.inputs.size(), "argument"),
                             plural(graph.outputs.size(), "output")));
    }
    // Outputs that the step does not name are let go of at once.
    Step unnamed{.kind = Step::Kind::Drop, .line = step.line};
    while (step.outs.size() < graph.outputs.size())
      unnamed.args.push_back(step.outs.emplace_back(fmt::format("unnamed.{}", step.outs.size())));
    const bool filled = has_cache(graph) && !filled_.insert(step.graph).second;
    for (const auto& node : graph.nodes) {
      if (node.target == kCached)
        (filled ? step.args : step.outs)
            .push_back(fmt::format("cache.{}.{}", step.graph, &node - graph.nodes.data()));
    }
    const auto [form, is_new] = forms_.try_emplace({step.graph, filled}, plan_.graphs.size());
    if (is_new) plan_.graphs.push_back(planned_form(step.graph, graph, filled));
    const auto given = std::exchange(step.args, {});
    for (const auto position : plan_.graphs[form->second].used_arguments)
      step.args.push_back(given[position]);
    add_op(std::move(step), form->second);
    if (!unnamed.args.empty()) add_op(unnamed);
  }

  const Scenario& scenario_;
  Plan plan_;
  std::int64_t round_ = 0;
  std::set<std::string> inputs_;
  std::set<std::string> defined_;
  std::set<std::string> filled_;
  std::map<std::pair<std::string, bool>, std::size_t> forms_;
};

}  // namespace

std::optional<std::size_t> PlannedGraph::producer(std::size_t output) const {
  return position_of(graph.nodes, graph.outputs[output].text);
}

std::string PlannedGraph::base_of(std::string value) const {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->name == value && is_view(*node) && !node->args.empty()) value = node->args[0].text;
  }
  return value;
}

std::optional<std::size_t> PlannedGraph::aliased_argument(std::size_t output) const {
  return position_of(graph.inputs, base_of(graph.outputs[output].text));
}

std::vector<std::size_t> PlannedGraph::differentiated_arguments(std::size_t output) const {
  std::set<std::string> reached{graph.outputs[output].text};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!reached.contains(node->name) ||
        one_of(node->op_name(), {"detach", "data", "shape", "size"}))
      continue;
    for (const auto& operand : node->operands()) reached.insert(operand);
  }
  std::vector<std::size_t> arguments;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    if (reached.contains(graph.inputs[i].name)) arguments.push_back(i);
  }
  return arguments;
}

Plan make_plan(const Scenario& scenario) { return Planner(scenario).run(); }

bool has_cache(const Graph& graph) {
  return std::ranges::count(graph.nodes, kCached, &Node::target) > 0;
}

bool is_cache_variable(std::string_view name) { return name.starts_with("cache."); }

}  // namespace fxr
