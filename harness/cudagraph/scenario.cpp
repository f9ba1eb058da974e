#include "harness/cudagraph/scenario.hpp"

#include <fmt/format.h>

#include <array>

#include "harness/base/text.hpp"
#include "harness/config/yaml.hpp"
#include "harness/formats/repro.hpp"
#include "harness/formats/script/forward.hpp"
#include "harness/graph/allow.hpp"

namespace fxr {
namespace {

constexpr auto kStepNames =
    std::to_array<std::string_view>({"call", "fill_cache", "alias", "copy", "keep", "mark_step",
                                     "backward", "read", "drop", "repeat"});
constexpr int kMaxRepeatDepth = 8;
constexpr std::int64_t kMaxScenarioElements = 1 << 26;

std::vector<std::string> variable_names(const Yaml& yaml) {
  auto names = yaml.texts();
  for (const auto& name : names) {
    if (!is_identifier(name))
      yaml.fail(yaml_string(name) + " is not a name: use letters, digits and _");
  }
  return names;
}

std::vector<std::string> one_name(const Yaml& yaml) {
  if (yaml.is_list() || yaml.is_null()) yaml.fail("expected one name");
  return variable_names(yaml);
}

std::vector<Step> read_steps(const Yaml& list, int depth, std::size_t& room);

Step read_step(const Yaml& yaml, int depth, std::size_t& room) {
  std::vector<std::string> kinds(kStepNames.begin(), kStepNames.end());
  kinds.emplace_back("feed_back");
  if (!yaml.is_map()) {
    if (yaml.text() != "mark_step") yaml.fail("a step is mark_step, or a map such as {read: out}");
    return {.kind = Step::Kind::MarkStep, .line = yaml.line()};
  }
  const auto entries = yaml.entries();
  const auto found = std::ranges::find_if(
      entries, [&](const auto& entry) { return std::ranges::count(kinds, entry.first) > 0; });
  if (found == entries.end()) {
    yaml.allow_keys(kinds);
    yaml.fail("this step is empty");
  }
  const auto& [name, value] = *found;
  const auto position =
      std::ranges::find(kStepNames, name == "feed_back" ? "keep" : name) - kStepNames.begin();
  Step step{.kind = static_cast<Step::Kind>(position), .line = yaml.line()};
  if (one_of(name, {"call", "fill_cache"})) {
    yaml.allow_keys({name, "args", "out"});
    step.graph = value.text();
    step.args = variable_names(yaml.at("args"));
    if (const auto out = yaml.find("out")) step.outs = variable_names(*out);
  } else if (one_of(name, {"alias", "copy", "keep", "feed_back"})) {
    const std::string into = name == "feed_back" ? "into" : "as";
    yaml.allow_keys(step.kind == Step::Kind::Keep ? std::vector{name, into}
                                                  : std::vector<std::string>{name, into, "how"});
    const auto ways = name == "alias"
                          ? std::vector<std::string>{"detach",     "view",   "slice", "data",
                                                     "contiguous", "dlpack", "cupy"}
                          : std::vector<std::string>{"clone", "add_zero"};
    step.args = one_name(value);
    step.outs = one_name(yaml.at(into));
    if (step.kind != Step::Kind::Keep)
      step.how = yaml.find("how") ? yaml.at("how").choice(ways) : ways[0];
  } else if (name == "repeat") {
    yaml.allow_keys({name, "steps"});
    step.count = value.integer(1, 10000);
    step.body = read_steps(yaml.at("steps"), depth + 1, room);
  } else {
    yaml.allow_keys({name});
    if (name != "mark_step") step.args = one_name(value);
  }
  return step;
}

/// `room` bounds the steps in all, since YAML's anchors can repeat a list many times over.
std::vector<Step> read_steps(const Yaml& list, int depth, std::size_t& room) {
  if (depth > kMaxRepeatDepth)
    list.fail(fmt::format("repeats are nested over the limit of {} levels", kMaxRepeatDepth));
  std::vector<Step> steps;
  for (const auto& item : list.items()) {
    if (room-- == 0) item.fail("there are too many steps");
    steps.push_back(read_step(item, depth, room));
  }
  return steps;
}

Graph read_scenario_graph(const Yaml& yaml, const std::string& file, TensorStore& store) {
  auto text = yaml.text();
  for (const std::string before : {" ", "(", "="})
    text = replace_all(text, before + "cached(", before + std::string(kCached) + "(");
  auto all = logical_lines(text, yaml.line() + 1);
  if (all.empty() || !all[0].text.starts_with("def "))
    yaml.fail("a graph is a Python function in a `|` block, starting with def");
  std::vector<std::string> places;
  places.reserve(all.size());
  for (auto& line : all) line.comment = places.emplace_back(std::to_string(line.number));
  Loaded ignored;
  const ReadOptions options{.store = store};
  Reading reading{.file = file, .folder = {}, .options = options, .loaded = ignored};
  Graph graph = read_function(all, 0, {}, reading);
  graph.single_output = false;
  for (auto& node : graph.nodes) {
    node.source = file + ":" + node.source;
    if (is_custom_op(node.target) && (node.target != kCached || node.args.size() != 1))
      yaml.fail(node.target + " cannot be used in a scenario");
  }
  if (graph.outputs.empty() ||
      !std::ranges::all_of(graph.outputs, [](const Arg& arg) { return arg.is(Arg::Kind::Ref); }))
    yaml.fail("a graph must return tensors");
  return graph;
}

void read_scenario_inputs(const Yaml& root, const std::string& key, Scenario& scenario) {
  const auto map = root.find(key);
  if (!map) return;
  for (const auto& [name, yaml] : map->entries()) {
    if (!is_identifier(name))
      yaml.fail(yaml_string(name) + " is not a name: use letters, digits and _");
    ScenarioInput input{.name = name, .shape = {}, .parameter = key == "parameters"};
    std::int64_t elements = 1;
    for (const auto& size : yaml.items())
      elements *= input.shape.emplace_back(size.integer(1, kMaxScenarioElements / elements));
    scenario.inputs.push_back(std::move(input));
  }
}

std::size_t count_steps(const std::vector<Step>& steps) {
  std::size_t count = steps.size();
  for (const auto& step : steps) count += count_steps(step.body);
  return count;
}

std::string write_steps(const std::vector<Step>& steps, const std::string& indent) {
  std::string out;
  for (const auto& step : steps) {
    out += fmt::format("{}- ", indent);
    if (step.kind == Step::Kind::MarkStep) {
      out += "mark_step\n";
    } else if (step.kind == Step::Kind::Repeat) {
      out += fmt::format("repeat: {}\n{}  steps:\n{}", step.count, indent,
                         write_steps(step.body, indent + "    "));
    } else if (!step.graph.empty()) {
      out += fmt::format("{{{}: {}, args: [{}], out: [{}]}}\n", to_string(step.kind), step.graph,
                         join(step.args, ", "), join(step.outs, ", "));
    } else {
      out += fmt::format("{{{}: {}{}{}}}\n", to_string(step.kind), step.args.at(0),
                         step.outs.empty() ? "" : ", as: " + step.outs[0],
                         step.how.empty() ? "" : ", how: " + step.how);
    }
  }
  return out;
}

}  // namespace

std::string_view to_string(Step::Kind kind) {
  return kStepNames.at(static_cast<std::size_t>(kind));
}

std::size_t Scenario::size() const { return count_steps(steps); }

bool is_scenario_file(const fs::path& path) {
  return one_of(lower(path.extension().native()), {".yaml", ".yml"});
}

Scenario parse_scenario(const std::string& text, const std::string& file, TensorStore& store) {
  constexpr std::size_t kMaxSteps = 100000;
  const Yaml root = Yaml::parse(text, file);
  root.check_version(kScenarioVersion);
  root.allow_keys(
      {"version", "inputs", "parameters", "graphs", "steps", "grad", "rounds", "inject"});
  Scenario scenario{.file = file};
  read_scenario_inputs(root, "inputs", scenario);
  read_scenario_inputs(root, "parameters", scenario);
  for (const auto& [name, yaml] : root.at("graphs").entries()) {
    if (!is_identifier(name))
      yaml.fail(yaml_string(name) + " is not a name: use letters, digits and _");
    scenario.graphs[name] = read_scenario_graph(yaml, file, store);
  }
  std::size_t room = kMaxSteps;
  scenario.steps = read_steps(root.at("steps"), 0, room);
  if (const auto grad = root.find("grad")) scenario.grad = grad->flag();
  if (const auto rounds = root.find("rounds")) scenario.rounds = rounds->integer(1, 100);
  if (const auto inject = root.find("inject"))
    scenario.inject = inject->choice({"no_storage_invalidation"});
  return scenario;
}

std::string write_scenario(const Scenario& scenario) {
  auto out = fmt::format("version: {}\nrounds: {}\n{}", kScenarioVersion, scenario.rounds,
                         scenario.grad ? "grad: true\n" : "");
  if (!scenario.inject.empty()) out += "inject: " + scenario.inject + "\n";
  for (const bool parameters : {false, true}) {
    std::string entries;
    for (const auto& input : scenario.inputs) {
      if (input.parameter == parameters)
        entries += fmt::format("  {}: [{}]\n", input.name, fmt::join(input.shape, ", "));
    }
    if (!entries.empty()) out += (parameters ? "parameters:\n" : "inputs:\n") + entries;
  }
  out += "graphs:\n";
  for (const auto& [name, graph] : scenario.graphs) {
    const auto source = replace_all(replace_all(graph_source(canonical(graph)), kCached, "cached"),
                                    "def forward(", "def " + name + "(");
    out += fmt::format("  {}: |\n", name);
    for (const auto line : lines(source)) out += fmt::format("    {}\n", line);
  }
  return out + "steps:\n" + write_steps(scenario.steps, "  ");
}

}  // namespace fxr
