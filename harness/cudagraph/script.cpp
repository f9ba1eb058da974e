#include "harness/cudagraph/script.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "harness/formats/repro.hpp"

namespace fxr {
namespace {

using InputKind = ScenarioInput::Kind;

class ScenarioWriter {
 public:
  explicit ScenarioWriter(const Scenario& scenario) : scenario_(scenario) {
    // An alias may be made before the read that needs its copy, or in the round before.
    for (auto known = SIZE_MAX; std::exchange(known, compared_.size()) != compared_.size();)
      survey(scenario.steps);
  }

  [[nodiscard]] std::string code() const {
    std::string out;
    for (const auto& [name, graph] : scenario_.graphs) out += function(name, graph);
    out += "\n\n";
    std::vector<std::string> parameters;
    std::string opening;
    for (const auto& input : scenario_.inputs) {
      if (input.kind == InputKind::Parameter && input.like.below == 0)
        parameters.push_back(input.name);
      if (input.kind != InputKind::Fresh) out += definition(input, "");
      if (input.kind == InputKind::Fresh && named_.contains(input.name))
        opening += definition(input, "    ");
    }
    if (goes_backward_) out += wrapped("parameters = [" + variables(parameters) + "]", "");
    if (!scenario_.inject.empty())
      out +=
          "# An injected fault: storages are not invalidated.\n"
          "torch._C._set_storage_data_ptr_access_error_msg = lambda *_: None\n";
    const auto round = opening + statements(scenario_.steps, "    ");
    const auto mode = fmt::format("with torch.{}():\n", scenario_.grad ? "enable_grad" : "no_grad");
    if (scenario_.rounds == 1) return out + mode + round;
    return fmt::format(
        "{}\n\ndef one_round():\n{}\n\n{}    for _ in range({}):\n        one_round()\n", out,
        round, mode, scenario_.rounds);
  }

 private:
  void survey(const std::vector<Step>& steps) {
    for (const auto& step : steps) {
      survey(step.body);
      goes_backward_ |= step.kind == Step::Kind::Backward;
      if (step.kind == Step::Kind::FillCache) also_uncompiled_.insert(step.graph);
      if (!step.graph.empty() || step.args.empty()) continue;
      named_.insert(step.args[0]);
      if (step.kind == Step::Kind::Read || step.kind == Step::Kind::Copy ||
          (!step.outs.empty() && compared_.contains(step.outs[0])))
        compared_.insert(step.args[0]);
    }
  }

  /// A prefix keeps a name clear of the script's own.
  static std::string unreserved(const std::string& name, const char* prefix) {
    const bool taken =
        one_of(name, {"torch", "device", "cache", "parameters", "math", "operator", "cupy", "range",
                      "one_round", "_", "slice", "float", "complex"}) ||
        name.starts_with("was_") || name.starts_with("t_") || name.starts_with("run_") ||
        name.starts_with("compiled_");
    return taken ? prefix + name : name;
  }
  [[nodiscard]] std::string variable(const std::string& name) const {
    return scenario_.graphs.contains(name) ? "t_" + name : unreserved(name, "t_");
  }
  [[nodiscard]] std::string variables(std::vector<std::string> names) const {
    for (auto& name : names) name = variable(name);
    return join(names, ", ");
  }

  [[nodiscard]] std::string function(const std::string& name, const Graph& graph) const {
    const auto own = unreserved(name, "run_");
    const auto* options =
        scenario_.backend->uses_trees ? "backend=\"cudagraphs\"" : "mode=\"reduce-overhead\"";
    const auto source =
        replace_all(graph_source(canonical(graph)), "def forward(", "def " + own + "(");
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
    if (!also_uncompiled_.contains(name))
      return fmt::format("\n\n@torch.compile({})\n{}", options, out);
    return fmt::format("\n\n{}\n\ncompiled_{} = torch.compile({}, {})\n", out, name, own, options);
  }

  static std::string made_up(const Likeness& like) {
    const auto options = fmt::format(
        "{}{}", one_of(like.dtype, {"float32", "int64"}) ? "" : ", dtype=torch." + like.dtype,
        like.on_cpu ? "" : ", device=device");
    if (like.below > 0)
      return fmt::format("torch.randint({}, {}{})", like.below, python_tuple(like.shape), options);
    return fmt::format("torch.randn({}{})",
                       like.shape.empty() ? "()" : fmt::format("{}", fmt::join(like.shape, ", ")),
                       options);
  }

  [[nodiscard]] std::string copy_of(const std::string& name, const std::string& indent) const {
    if (!compared_.contains(name)) return "";
    return fmt::format("{}was_{} = {}{}.clone()\n", indent, name, variable(name),
                       scenario_.grad ? ".detach()" : "");
  }

  [[nodiscard]] std::string definition(const ScenarioInput& input,
                                       const std::string& indent) const {
    auto value = made_up(input.like);
    if (input.kind == InputKind::Parameter)
      value = fmt::format("torch.nn.Parameter({}{})", value,
                          input.like.below > 0 ? ", requires_grad=False" : "");
    auto out = fmt::format("{}{} = {}\n", indent, variable(input.name), value);
    if (input.kind == InputKind::Buffer)
      out += fmt::format("torch._dynamo.mark_static_address({})\n", variable(input.name));
    return out + copy_of(input.name, indent);
  }

  [[nodiscard]] std::string call(const Step& step, const std::string& indent) const {
    std::string out;
    std::vector<std::string> args;
    for (const auto& name : step.args) {
      const auto input = std::ranges::find(scenario_.inputs, name, &ScenarioInput::name);
      const bool fresh = input != scenario_.inputs.end() && input->kind == InputKind::Fresh;
      const bool inlined =
          fresh && !named_.contains(name) && std::ranges::count(step.args, name) == 1;
      if (fresh && !inlined && std::ranges::count(args, variable(name)) == 0)
        out += definition(*input, indent);
      args.push_back(inlined ? made_up(input->like) : variable(name));
    }
    const bool all = step.outs.size() == scenario_.graphs.at(step.graph).outputs.size();
    const auto targets =
        step.outs.empty() ? "" : fmt::format("[{}{}] = ", variables(step.outs), all ? "" : ", *_");
    const bool wrapper = step.kind == Step::Kind::Call && also_uncompiled_.contains(step.graph);
    out += wrapped(fmt::format("{}{}({})", targets,
                               wrapper ? "compiled_" + step.graph : unreserved(step.graph, "run_"),
                               join(args, ", ")),
                   indent);
    for (const auto& name : step.outs) out += copy_of(name, indent);
    return out;
  }

  [[nodiscard]] std::string derived(const Step& step) const {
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
    const auto value = fmt::format(fmt::runtime(forms.at(step.how)), variable(step.args[0]));
    const auto& name = step.outs.at(0);
    if (!compared_.contains(name) || name == step.args[0]) return variable(name) + " = " + value;
    return fmt::format("{}, was_{} = {}, was_{}", variable(name), name, value, step.args[0]);
  }

  /// Of a step that is no call.
  [[nodiscard]] std::vector<std::string> lines_of(const Step& step) const {
    if (step.kind == Step::Kind::MarkStep) return {"torch.compiler.cudagraph_mark_step_begin()"};
    if (step.kind == Step::Kind::Repeat) return {fmt::format("for _ in range({}):", step.count)};
    const auto& name = step.args.at(0);
    const auto check =
        fmt::format("assert torch.equal({}, was_{}), \"{} was silently overwritten\"",
                    variable(name), name, name);
    switch (step.kind) {
      case Step::Kind::Read: return {check};
      case Step::Kind::Drop: return {"del " + variable(name)};
      case Step::Kind::Backward:
        return {"torch.autograd.grad(" + variable(name) + ".sum(), parameters, allow_unused=True)"};
      case Step::Kind::Copy: return {check, derived(step)};
      default: return {derived(step)};
    }
  }

  [[nodiscard]] std::string statements(const std::vector<Step>& steps,
                                       const std::string& indent) const {
    std::string out;
    for (const auto& step : steps) {
      out += step.graph.empty() ? indent + join(lines_of(step), "\n" + indent) + "\n"
                                : call(step, indent);
      out += statements(step.body, indent + "    ");
    }
    return out;
  }

  const Scenario& scenario_;
  std::set<std::string> compared_;  ///< the variables that need a copy
  std::set<std::string> named_;     ///< those that are used outside a call
  std::set<std::string> also_uncompiled_;
  bool goes_backward_ = false;
};

}  // namespace

std::string scenario_script(const Scenario& scenario, const std::string& summary) {
  const auto code = ScenarioWriter(scenario).code();
  std::string imports;
  for (const std::string module : {"cupy", "math", "operator"})
    imports += contains(code, module + ".") ? "import " + module + "\n" : "";
  return fmt::format(
      "# {}\n# This script fails on a GPU.\n{}import torch\n\n"
      "device = \"cuda\" if torch.cuda.is_available() else \"cpu\"\n{}{}",
      shorten(printable(first_line(summary)), 110), imports,
      contains(code, "cache.setdefault") ? "cache = {}\n" : "",
      replace_all(code, "\n\n\n\n\n", "\n\n\n"));
}

}  // namespace fxr
