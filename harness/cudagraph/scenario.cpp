#include "harness/cudagraph/scenario.hpp"

#include <fmt/format.h>

#include <array>

#include "harness/base/text.hpp"
#include "harness/config/yaml.hpp"
#include "harness/formats/repro.hpp"
#include "harness/formats/script/forward.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/cut.hpp"

namespace fxr {
namespace {

constexpr auto kStepNames =
    std::to_array<std::string_view>({"call", "fill_cache", "alias", "copy", "keep", "mark_step",
                                     "backward", "read", "drop", "repeat"});
constexpr int kMaxRepeatDepth = 8;
constexpr std::size_t kMaxSteps = 100000;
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
    if (room-- == 0)
      item.fail(fmt::format("the scenario is over the limit of {} steps", kMaxSteps));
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
    if (!allowed_target(node.target) || !reading.unsupported.empty() ||
        (is_custom_op(node.target) && (node.target != kCached || node.args.size() != 1)))
      yaml.fail(node.target + " cannot be used in a scenario");
  }
  if (graph.outputs.empty() ||
      !std::ranges::all_of(graph.outputs, [](const Arg& arg) { return arg.is(Arg::Kind::Ref); }))
    yaml.fail("a graph must return tensors");
  return graph;
}

/// The keys under which inputs are listed, by their kind.
constexpr auto kInputSections =
    std::to_array<std::string_view>({"inputs", "parameters", "buffers"});

Likeness read_likeness(const Yaml& yaml) {
  Likeness like;
  if (yaml.is_map()) {
    yaml.allow_keys({"shape", "dtype", "below", "device"});
    const auto name = yaml.find("dtype");
    const Dtype* dtype = find_dtype(name ? name->text() : like.dtype);
    if (dtype == nullptr || dtype->kind == Dtype::Kind::Bits)
      yaml.at("dtype").fail("expected a dtype, such as int64");
    like.dtype = dtype->name;
    if (dtype->is_integer() || dtype->kind == Dtype::Kind::Bool)
      like.below = yaml.find("below") ? yaml.at("below").integer(1, INT64_MAX) : 2;
    like.on_cpu = yaml.find("device") && yaml.at("device").choice({"cpu", "cuda"}) == "cpu";
  }
  std::int64_t elements = 1;
  for (const auto& size : (yaml.is_map() ? yaml.at("shape") : yaml).items())
    elements *= std::max<std::int64_t>(
        like.shape.emplace_back(size.integer(0, kMaxScenarioElements / elements)), 1);
  return like;
}

std::string write_likeness(const Likeness& like) {
  auto shape = fmt::format("[{}]", fmt::join(like.shape, ", "));
  if (like.is_plain()) return shape;
  return fmt::format("{{shape: {}, dtype: {}{}{}}}", shape, like.dtype,
                     like.below > 0 ? fmt::format(", below: {}", like.below) : "",
                     like.on_cpu ? ", device: cpu" : "");
}

void read_scenario_inputs(const Yaml& root, Scenario& scenario) {
  for (std::size_t kind = 0; kind < kInputSections.size(); ++kind) {
    const auto map = root.find(std::string(kInputSections.at(kind)));
    if (!map) continue;
    for (const auto& [name, yaml] : map->entries()) {
      if (!is_identifier(name))
        yaml.fail(yaml_string(name) + " is not a name: use letters, digits and _");
      scenario.inputs.push_back(
          {name, read_likeness(yaml), static_cast<ScenarioInput::Kind>(kind)});
    }
  }
}

/// By its name, since a scenario's graph has no recording.
bool writes_in_place(const Node& node) {
  const auto op = node.op_name();
  return (op.ends_with('_') && !one_of(op, {"and_", "or_", "not_", "is_"})) ||
         one_of(op, {"setitem", "iadd", "isub", "imul", "itruediv", "_set_grad_enabled",
                     "_enter_autocast", "_exit_autocast"});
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

void drop_idle_nodes(Graph& graph) {
  Recording known;
  for (const auto& node : graph.nodes) {
    if (writes_in_place(node)) known.mutating.insert(node.name);
  }
  auto inputs = graph.inputs;
  drop_dead_nodes(graph, known);
  graph.inputs = std::move(inputs);
}

std::size_t Scenario::size() const { return count_steps(steps); }

bool is_scenario_file(const fs::path& path) {
  return one_of(lower(path.extension().native()), {".yaml", ".yml"});
}

Scenario parse_scenario(const std::string& text, const std::string& file, TensorStore& store) {
  const Yaml root = Yaml::parse(text, file);
  root.check_version(kScenarioVersion);
  root.allow_keys({"version", "inputs", "parameters", "buffers", "graphs", "steps", "grad",
                   "rounds", "backend", "inject"});
  Scenario scenario{.file = file};
  read_scenario_inputs(root, scenario);
  if (const auto backend = root.find("backend"))
    scenario.backend = find_backend(&Backend::name, backend->choice({"inductor", "cudagraphs"}));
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

Scenario read_scenario(const fs::path& path, TensorStore& store) {
  return parse_scenario(read_yaml_text(path), path, store);
}

std::string write_scenario(const Scenario& scenario) {
  auto out = fmt::format("version: {}\nrounds: {}\n{}", kScenarioVersion, scenario.rounds,
                         scenario.grad ? "grad: true\n" : "");
  if (!scenario.inject.empty()) out += "inject: " + scenario.inject + "\n";
  if (scenario.backend->uses_trees) out += "backend: cudagraphs\n";
  for (std::size_t kind = 0; kind < kInputSections.size(); ++kind) {
    std::string entries;
    for (const auto& input : scenario.inputs) {
      if (input.kind == static_cast<ScenarioInput::Kind>(kind))
        entries += fmt::format("  {}: {}\n", input.name, write_likeness(input.like));
    }
    if (!entries.empty()) out += fmt::format("{}:\n{}", kInputSections.at(kind), entries);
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
