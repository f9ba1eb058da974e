#include "harness/formats/repro.hpp"

#include <fmt/format.h>

#include <ostream>

#include "harness/base/text.hpp"
#include "harness/formats/helpers.hpp"
#include "harness/formats/repro_inputs.hpp"
#include "harness/formats/script/script.hpp"
#include "harness/formats/script/syntax.hpp"

namespace fxr {
namespace {

std::string call_source(const Node& node) {
  std::vector<std::string> args;
  for (const auto& arg : node.args) args.push_back(to_python(arg));
  for (const auto& [key, value] : node.kwargs) args.push_back(key + "=" + to_python(value));
  if (node.is_getitem()) return fmt::format("{}[{}]", args[0], args[1]);
  if (const auto symbol = node.target.starts_with("operator.") && args.size() == 2
                              ? infix_symbol(node.op_name())
                              : "";
      !symbol.empty()) {
    // Without brackets, `-2 ** x` would negate the power.
    return fmt::format("{} {} {}", args[0].starts_with('-') ? "(" + args[0] + ")" : args[0], symbol,
                       args[1]);
  }
  if (node.target.starts_with("attribute.")) return fmt::format("{}.{}", args[0], node.op_name());
  if (node.target.starts_with('.'))
    return fmt::format("{}{}({})", args[0], node.target,
                       fmt::join(args.begin() + 1, args.end(), ", "));
  return fmt::format("{}({})", node.target.starts_with("builtins.") ? node.op_name() : node.target,
                     fmt::join(args, ", "));
}

std::vector<Input> inputs_of(const Graph& graph, bool constants) {
  std::vector<Input> found;
  std::ranges::copy_if(graph.inputs, std::back_inserter(found), [&](const Input& input) {
    return (input.role == Input::Role::Constant) == constants;
  });
  return found;
}

std::string argument_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& input : inputs_of(graph, false)) names.push_back(input.name);
  return join(names, ", ");
}

std::string function_source(const Graph& graph, const std::string& name) {
  auto out = fmt::format("def {}({}):\n", name, argument_names(graph));
  const auto used = used_names(graph);
  for (const auto& node : graph.nodes) {
    // Old versions of Dynamo trace the statement, but not the function that stands for it.
    if (node.target == "operator.setitem" && node.args.size() == 3 && !used.contains(node.name)) {
      out += fmt::format("    {}[{}] = {}\n", to_python(node.args[0]), to_python(node.args[1]),
                         to_python(node.args[2]));
    } else {
      out += fmt::format("    {} = {}\n", node.name, call_source(node));
    }
  }
  const Arg result =
      graph.single_output ? graph.outputs.at(0) : Arg::of(Arg::Kind::Tuple, graph.outputs);
  return out + "    return " + to_python(result) + "\n";
}

/// Constants are globals, so those of different sub-graphs need different names.
std::vector<Input> gather_constants(Graph& graph) {
  auto constants = inputs_of(graph, true);
  for (auto& body : graph.bodies) {
    std::unordered_map<std::string, Arg> renamed;
    for (auto constant : inputs_of(body, true)) {
      const auto name = "c" + std::to_string(constants.size());
      renamed[std::exchange(constant.name, name)] = Arg::ref(name);
      constant.tensor.value().storage.id += "_" + body.name;
      constants.push_back(std::move(constant));
    }
    substitute(body, renamed);
  }
  return constants;
}

std::string compile_call(const Runnable& runnable, Helpers& helpers) {
  const Context& context = runnable.context;
  const Backend& backend = *context.backend;
  if (!backend.helper.empty()) return helpers.use(backend.helper) + "(forward, make_inputs())";
  const bool dynamic = runnable.graph.is_dynamic();
  if (context.level == Level::Aten && backend.takes_aten()) {
    const auto wrapper = context.config.find("torch._inductor.config.cpp_wrapper");
    return fmt::format("{}(forward, {}{}{})", helpers.use("compile_aten"),
                       dynamic ? helpers.use("symbolic") + "(make_inputs())" : "make_inputs()",
                       context.role.empty() ? "" : ", is_" + context.role + "=True",
                       wrapper != context.config.end() && wrapper->second.integer != 0
                           ? ", cpp_wrapper=True"
                           : "");
  }
  const auto chosen = "backend=" + python_string(backend.torch_name);
  if (dynamic) return helpers.use("compile_dynamic") + "(forward, " + chosen + ")";
  return fmt::format("torch.compile(forward, {}fullgraph=True)",
                     &backend == &default_backend() ? "" : chosen + ", ");
}

std::vector<std::string> run_statements(const Runnable& runnable, Helpers& helpers) {
  const Context& context = runnable.context;
  const Accuracy& accuracy = context.accuracy;
  const bool eager = !context.backend->compiles;
  const auto* function = eager ? "forward" : "compiled";
  const auto* backward = context.backward ? ", backward=True" : "";
  std::vector<std::string> out;
  if (!eager) out.push_back("compiled = " + compile_call(runnable, helpers));
  const auto inputs = [&] {
    return runnable.replays() ? fmt::format("{}(compiled, make_inputs{})",
                                            helpers.use("inputs_for_replay"), backward)
                              : "make_inputs()";
  };
  if (accuracy.check && !eager) {
    out.push_back(
        fmt::format("got = {}(compiled, {}{})", helpers.use("observe"), inputs(), backward));
    out.push_back(fmt::format(
        "{}(forward, got, make_inputs, tolerance={}{}{}{}{})", helpers.use("assert_matches_eager"),
        accuracy.tolerance, backward, accuracy.strict ? ", strict=True" : "",
        accuracy.fp64 ? "" : ", fp64=False", accuracy.ignore_non_fp ? ", ignore_non_fp=True" : ""));
  } else if (context.backward) {
    out.push_back(
        fmt::format("{}({}, {}{})", helpers.use("observe"), function, inputs(), backward));
  } else if (runnable.replays()) {
    out.insert(out.end(),
               {"inputs = make_inputs()", "for _ in range(3):  # warm-up, recording and replay",
                "    compiled(*inputs)"});
  } else {
    out.push_back(fmt::format("{}(*make_inputs())", function));
  }
  if (runnable.graph.uses_device("cuda")) out.emplace_back("torch.cuda.synchronize()");
  return out;
}

std::vector<std::string> setup_statements(const Context& context, const ReproNotes& notes,
                                          Helpers& helpers) {
  std::vector<std::string> out;
  if (notes.signal == "SIGFPE")
    out.emplace_back(
        "signal.signal(signal.SIGFPE, signal.SIG_DFL)  # gmpy2 would turn it into an abort");
  if (notes.time_limit > 0)
    out.push_back(
        fmt::format("faulthandler.dump_traceback_later({}, exit=True)", notes.time_limit));
  if (notes.memory_limit > 0)
    out.push_back(fmt::format("{}({})", helpers.use("limit_memory"), notes.memory_limit));
  if (context.guard_memory)
    out.push_back(helpers.use("guard_memory") + (context.guard_reads ? "()" : "(reads=False)"));
  for (const Mode& mode : all_modes()) {
    const auto set = context.modes.find(std::string(mode.key));
    if (set != context.modes.end() && mode.form != Mode::Form::With)
      out.push_back(mode.source(set->second));
  }
  if (!context.groups.empty()) {
    Arg groups = Arg::of(Arg::Kind::Dict, {});
    for (const auto& [name, size] : context.groups)
      groups.items.insert(groups.items.end(), {Arg::string(name), Arg::number(size)});
    out.push_back(helpers.use("fake_process_groups") + "(" + to_python(groups) + ")");
  }
  out.push_back(fmt::format("torch.manual_seed({})", context.seed));
  return out;
}

std::string main_block(const Runnable& runnable, const ReproNotes& notes, Helpers& helpers) {
  std::string out = "if __name__ == \"__main__\":\n";
  for (const auto& statement : setup_statements(runnable.context, notes, helpers))
    out += "    " + statement + "\n";
  out += runnable.context.grad ? "    with torch.enable_grad()" : "    with torch.no_grad()";
  for (const auto& [key, value] : runnable.context.modes) {
    if (const Mode* mode = find_mode(key); mode->form == Mode::Form::With)
      out += ", " + mode->source(value);
  }
  out += ":\n";
  for (const auto& statement : run_statements(runnable, helpers))
    out += "        " + statement + "\n";
  return out;
}

std::string imports_and_settings(const Context& context, const ReproNotes& notes,
                                 const std::string& code) {
  std::string out;
  for (const std::string module : {"faulthandler", "math", "operator", "os", "signal"}) {
    if (contains(code, " " + module + ".") || (module == "os" && !context.env.empty()))
      out += "import " + module + "\n";
  }
  // torch reads these while it is imported.
  for (const auto& [name, value] : context.env)
    out += fmt::format("os.environ[{}] = {}\n", python_string(name), python_string(value));
  out += out.empty() ? "import torch\n" : "\nimport torch\n";
  const bool inductor_ops = contains_any(code, {"torch.ops.prims.", "torch.ops.higher_order.",
                                                "torch.ops.inductor.", "c10d_functional"});
  if (context.backend->builds_kernels || inductor_ops || !context.config.empty() ||
      notes.signal == "SIGFPE" || notes.memory_limit > 0 || !context.kernels.empty()) {
    out += "import torch._inductor.compile_fx\n";
  }
  if (!context.kernels.empty()) out += "import triton\nimport triton.language as tl\n";
  for (const auto& module : context.imports) out += "import " + module + "\n";
  if (!context.config.empty()) out += "\n";
  for (const auto& [key, value] : context.config)
    out += fmt::format("{} = {}\n", key, to_python(value));
  if (!context.kernels.empty())
    out += "\ntorch._higher_order_ops.triton_kernel_wrap.kernel_side_table.reset_table()\n" +
           context.kernels;
  return out;
}

}  // namespace

std::string graph_source(const Graph& graph) {
  std::string out;
  for (const auto& body : graph.bodies) out += function_source(body, body.name) + "\n\n";
  return out + function_source(graph, "forward");
}

Repro graph_repro(const Runnable& runnable, const ReproNotes& notes, TensorStore& store) {
  Graph graph = canonical(runnable.graph);
  Helpers helpers;
  InputWriter inputs(store, helpers, runnable.context.modes.contains(kSetDefaultDtype));
  const auto constants = inputs.statements(gather_constants(graph), "");
  // Constants are built as the script is loaded, so the helpers that they use come first.
  const auto early = helpers.take_source();
  const auto definitions =
      fmt::format("{}\n\n{}\n\ndef make_inputs():\n{}    return [{}]\n\n\n",
                  constants.empty() ? "" : "\n" + constants, graph_source(graph),
                  inputs.statements(inputs_of(graph, false), "    "), argument_names(graph));
  const auto main = main_block(runnable, notes, helpers);
  Repro repro{fmt::format(
      "{}{}\n# {}\n# This script fails while that bug exists, and exits with 0 once it is "
      "fixed.\n{}{}{}{}{}",
      kReproMarker, kReproVersion, printable(first_line(notes.summary)),
      imports_and_settings(runnable.context, notes, definitions + main),
      early.empty() ? "" : "\n\n" + std::string(trim(early)) + "\n\n", definitions,
      helpers.take_source(), main)};
  for (const auto& file : inputs.files()) {
    repro.data[file.first] = [storage = file.second](std::ostream& out) {
      for_each_piece(storage, [&](const std::string& piece) { out << piece; });
    };
  }
  return repro;
}

}  // namespace fxr
