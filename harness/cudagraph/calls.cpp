#include "harness/cudagraph/calls.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "harness/formats/runnable_json.hpp"

namespace fxr {
namespace {

Likeness likeness_of(const Json& json) {
  const Dtype& dtype = dtype_named(json.at("dtype").get<std::string>());
  // Zeros are valid wherever integers are used as indices.
  const std::int64_t below = dtype.is_integer() ? 1 : (dtype.kind == Dtype::Kind::Bool ? 2 : 0);
  return {json.at("shape"), std::string(dtype.name), json.value("below", below), json.at("on_cpu")};
}

class CallReader {
 public:
  explicit CallReader(const Loaded& graphs) : graphs_(graphs) {}

  /// Returns false for an event that cannot be modelled.
  bool read(const Json& event) {
    auto& steps = scenario_.steps;
    if (event.contains("graph")) {
      for (const auto& [node, like] : event.at("values").items())
        captured_values_[event.at("graph")][node] = likeness_of(like);
    } else if (event.contains("call")) {
      return add_call(event);
    } else if (event.contains("outs")) {
      Step& call = steps.at(steps.size() - 1);
      call.outs = event.at("outs");
      in_call_ = false;
      for (const auto& name : call.outs) {
        held_.insert(name);
        feeders_[name] = call.args;
      }
      return call.outs.size() == scenario_.graphs.at(call.graph).outputs.size();
    } else if (event.contains("mark")) {
      steps.push_back({.kind = Step::Kind::MarkStep});
    } else if (event.contains("drop")) {
      held_.erase(event.at("drop"));
      steps.push_back({.kind = Step::Kind::Drop, .args = {event.at("drop")}});
    } else if (const std::string root = event.at("backward");
               !gone_backward_.contains(call_of(root))) {
      go_backward(root);
      steps.push_back({.kind = Step::Kind::Backward, .args = {root}});
    }
    return true;
  }

  std::optional<Scenario> finish() {
    if (scenario_.graphs.empty()) return std::nullopt;
    for (const auto& name : in_call_ ? std::set<std::string>{} : held_)
      scenario_.steps.push_back({.kind = Step::Kind::Read, .args = {name}});
    scenario_.values = std::make_shared<const Values>(std::move(values_));
    return std::move(scenario_);
  }

 private:
  using Values = std::map<std::string, std::map<std::string, Likeness>>;

  /// The outputs of one call are named alike up to their position.
  static std::string call_of(const std::string& output) {
    return output.substr(0, output.rfind('_'));
  }

  /// One backward pass goes through all the calls that fed its root.
  void go_backward(const std::string& output) {
    if (!feeders_.contains(output) || !gone_backward_.insert(call_of(output)).second) return;
    for (const auto& feeder : feeders_.at(output)) go_backward(feeder);
  }

  std::string input_for(const Json& argument) {
    using enum ScenarioInput::Kind;
    const std::string kind = argument.at("kind");
    ScenarioInput input{"", likeness_of(argument),
                        kind == "fresh" ? Fresh : (kind == "buffer" ? Buffer : Parameter)};
    const auto [known, is_new] =
        inputs_.try_emplace(argument.at("input"),
                            fmt::format("{}{}", input.kind == Fresh ? "x" : kind, inputs_.size()));
    input.name = known->second;
    if (is_new) scenario_.inputs.push_back(std::move(input));
    return known->second;
  }

  bool add_call(const Json& event) {
    const auto entry =
        std::ranges::find(graphs_.entries, event.at("call").get<std::string>(), &Entry::id);
    if (entry == graphs_.entries.end()) return false;
    Graph graph = entry->runnable.graph;
    const Json& args = event.at("args");
    if (!graph.bodies.empty() || graph.inputs.size() != args.size()) return false;
    // A scenario passes only tensors, so a graph gets a copy for each set of symbolic sizes.
    std::unordered_map<std::string, Arg> scalars;
    std::string form = entry->id;
    Step step{.kind = Step::Kind::Call};
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (args[i].contains("scalar")) {
        scalars[graph.inputs[i].name] = decode_arg(args[i].at("scalar"));
        form += " " + args[i].dump();
      } else {
        step.args.push_back(args[i].contains("held") ? args[i].at("held").get<std::string>()
                                                     : input_for(args[i]));
      }
    }
    const auto [known, is_new] = forms_.try_emplace(form, fmt::format("graph{}", forms_.size()));
    step.graph = known->second;
    if (is_new) {
      const auto& values = values_[step.graph] = captured_values_[entry->id];
      substitute(graph, scalars);
      std::erase_if(graph.inputs, [&](const Input& input) { return scalars.contains(input.name); });
      for (auto& input : graph.inputs) input = {.name = input.name};
      std::erase_if(graph.outputs, [&](const Arg& output) {
        return !output.is(Arg::Kind::Ref) || !values.contains(output.text);
      });
      graph.single_output = false;
      scenario_.graphs[step.graph] = std::move(graph);
    }
    scenario_.backend = entry->runnable.context.backend;
    scenario_.grad |= event.at("grad").get<bool>();
    scenario_.steps.push_back(std::move(step));
    return in_call_ = true;
  }

  const Loaded& graphs_;
  Scenario scenario_{.file = "scenario.yaml", .rounds = 1};
  Values captured_values_;
  Values values_;
  std::map<std::string, std::string> forms_;
  std::map<std::size_t, std::string> inputs_;
  std::map<std::string, std::vector<std::string>> feeders_;
  std::set<std::string> held_;
  std::set<std::string> gone_backward_;
  bool in_call_ = false;
};

}  // namespace

std::optional<Scenario> scenario_of_calls(std::string_view log, const Loaded& graphs) {
  CallReader reader(graphs);
  for (const auto line : lines(log)) {
    // A crash can tear the last line.
    const Json event = Json::parse(line, nullptr, false);
    if (!event.is_object() || !reader.read(event)) break;
  }
  return reader.finish();
}

std::optional<Scenario> scenario_in_bundle(const fs::path& bundle, const Loaded& graphs) {
  auto logs = files_under(bundle / "graphs");
  std::erase_if(logs, [](const fs::path& path) { return path.extension() != ".calls"; });
  if (logs.empty()) return std::nullopt;
  const auto last =
      std::ranges::max(logs, {}, [](const fs::path& path) { return fs::last_write_time(path); });
  return scenario_of_calls(read_file(last), graphs);
}

}  // namespace fxr
