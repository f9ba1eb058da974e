#include "harness/cudagraph/script.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/repro.hpp"

namespace fxr {
namespace {

constexpr std::string_view kScenarioPreamble = R"(
device = "cuda" if torch.cuda.is_available() else "cpu"


def snapshot(tensor):
    return tensor.detach().clone()
)";

/// Prefixes keep a scenario's names clear of each other and of the script's own.
std::string variable(const std::string& name) { return "t_" + name; }

std::string prefixed(const std::vector<std::string>& names, std::string_view prefix) {
  std::vector<std::string> all;
  all.reserve(names.size());
  for (const auto& name : names) all.push_back(std::string(prefix) + name);
  return join(all, ", ");
}

std::string scenario_function(const std::string& name, const Graph& graph) {
  const auto source =
      replace_all(graph_source(canonical(graph)), "def forward(", "def run_" + name + "(");
  std::string out;
  for (const auto line : lines(source)) {
    const auto at = line.find(kCached);
    const auto key = python_string(name + "." + std::string(split(trim(line), ' ')[0]));
    out += at == std::string_view::npos
               ? std::string(line)
               : fmt::format("{}cache.setdefault({}, {}", line.substr(0, at), key,
                             line.substr(at + kCached.size() + 1));
    out += '\n';
  }
  return fmt::format("\n\n{}\n\ncompiled_{} = torch.compile(run_{}, mode=\"reduce-overhead\")\n",
                     out, name, name);
}

std::string derived(const std::string& from, const std::string& how) {
  const std::map<std::string, std::string> forms{
      {"detach", "{}.detach()"},
      {"view", "{0}.view({0}.shape)"},
      {"slice", "{}[...]"},
      {"data", "{}.data"},
      {"contiguous", "{}.contiguous()"},
      {"dlpack", "torch.from_dlpack({}.detach())"},
      {"cupy", "torch.from_dlpack(cupy.from_dlpack({}.detach()))"},
      {"clone", "{}.clone()"},
      {"add_zero", "{} + 0"},
      {"", "{}"}};
  return fmt::format(fmt::runtime(forms.at(how)), variable(from));
}

std::string fresh_input(const ScenarioInput& input) {
  const auto value = fmt::format("torch.randn({}, device=device)", python_tuple(input.shape));
  return fmt::format("{0} = {1}\nwas_{2} = snapshot({0})", variable(input.name),
                     input.parameter ? "torch.nn.Parameter(" + value + ")" : value, input.name);
}

std::string call_statements(const Scenario& scenario, const Step& step) {
  std::string out;
  for (const auto& input : scenario.inputs) {
    if (!input.parameter && std::ranges::count(step.args, input.name) > 0)
      out += fresh_input(input) + "\n";
  }
  const auto all = scenario.graphs.at(step.graph).outputs.size();
  const auto targets = step.outs.empty() ? ""
                                         : fmt::format("[{}{}] = ", prefixed(step.outs, "t_"),
                                                       step.outs.size() < all ? ", *_" : "");
  out += fmt::format("{}{}_{}({})", targets, step.kind == Step::Kind::Call ? "compiled" : "run",
                     step.graph, prefixed(step.args, "t_"));
  for (const auto& name : step.outs)
    out += fmt::format("\nwas_{} = snapshot({})", name, variable(name));
  return out;
}

std::string step_statements(const Scenario& scenario, const Step& step) {
  if (!step.graph.empty()) return call_statements(scenario, step);
  if (step.kind == Step::Kind::MarkStep) return "torch.compiler.cudagraph_mark_step_begin()";
  if (step.kind == Step::Kind::Repeat) return fmt::format("for _ in range({}):", step.count);
  const auto& name = step.args.at(0);
  auto check = fmt::format("assert torch.equal({}, was_{}), \"{} was silently overwritten\"",
                           variable(name), name, name);
  if (step.kind == Step::Kind::Read) return check;
  if (step.kind == Step::Kind::Drop) return "del " + variable(name);
  if (step.kind == Step::Kind::Backward)
    return "torch.autograd.grad(" + variable(name) + ".sum(), parameters, allow_unused=True)";
  return fmt::format("{}{}, was_{} = {}, was_{}", step.kind == Step::Kind::Copy ? check + "\n" : "",
                     variable(step.outs.at(0)), step.outs[0], derived(name, step.how), name);
}

std::string indented_steps(const Scenario& scenario, const std::vector<Step>& steps,
                           const std::string& indent) {
  std::string out;
  for (const auto& step : steps) {
    out += indent + replace_all(step_statements(scenario, step), "\n", "\n" + indent) + "\n" +
           indented_steps(scenario, step.body, indent + "    ");
  }
  return out;
}

}  // namespace

std::string scenario_script(const Scenario& scenario, const std::string& summary) {
  std::string code;
  for (const auto& [name, graph] : scenario.graphs) code += scenario_function(name, graph);
  std::vector<std::string> parameters;
  std::string locals;
  for (const auto& input : scenario.inputs) {
    if (input.parameter) {
      code += fresh_input(input) + "\n";
      parameters.push_back(input.name);
    } else if (const Step& first = scenario.steps.at(0);
               first.graph.empty() || std::ranges::count(first.args, input.name) == 0) {
      locals += "    " + replace_all(fresh_input(input), "\n", "\n    ") + "\n";
    }
  }
  if (scenario.grad) code += "parameters = [" + prefixed(parameters, "t_") + "]\n";
  code +=
      "\n\ndef one_round():\n" + locals + indented_steps(scenario, scenario.steps, "    ") + "\n\n";
  if (!scenario.inject.empty())
    code +=
        "# An injected fault: storages are not "
        "invalidated.\ntorch._C._set_storage_data_ptr_access_error_msg = lambda *_: None\n";
  code += fmt::format("with torch.{}():\n    for _ in range({}):\n        one_round()\n",
                      scenario.grad ? "enable_grad" : "no_grad", scenario.rounds);
  std::string imports;
  for (const std::string module : {"cupy", "math", "operator"})
    imports += contains(code, module + ".") ? "import " + module + "\n" : "";
  return fmt::format(
      "# {}\n# This script fails on a GPU. On any machine, `fxreduce check -- python repro.py` "
      "shows why.\n{}import torch\n{}{}{}",
      printable(first_line(summary)), imports, kScenarioPreamble,
      contains(code, "cache.setdefault") ? "\n\ncache = {}\n" : "", code);
}

}  // namespace fxr
