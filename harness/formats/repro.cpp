#include "harness/formats/repro.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/portable.hpp"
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

std::string compile_call(const Program& program) {
  const Context& context = program.context;
  if (context.backend == "aoti") return "compile_aoti(forward, make_inputs())";
  if (context.backend == "libtorch-cudagraph") return "capture_cuda_graph(forward, make_inputs())";
  const bool dynamic = program.graph.is_dynamic();
  if (context.level == Level::Aten && context.backend == "inductor") {
    const auto wrapper = context.config.find("torch._inductor.config.cpp_wrapper");
    return fmt::format(
        "compile_aten(forward, {}{}{})", dynamic ? "symbolic(make_inputs())" : "make_inputs()",
        context.role.empty() ? "" : ", is_" + context.role + "=True",
        wrapper != context.config.end() && wrapper->second.integer != 0 ? ", cpp_wrapper=True"
                                                                        : "");
  }
  const auto backend =
      "backend=" + python_string(context.backend == "dynamo" ? "eager" : context.backend);
  if (dynamic) return "compile_dynamic(forward, " + backend + ")";
  return fmt::format("torch.compile(forward, {}fullgraph=True)",
                     context.backend == "inductor" ? "" : backend + ", ");
}

std::vector<std::string> run_statements(const Program& program) {
  const Context& context = program.context;
  const Accuracy& accuracy = context.accuracy;
  const bool eager = one_of(context.backend, {"eager", "libtorch"});
  const auto* function = eager ? "forward" : "compiled";
  const auto* backward = context.backward ? ", backward=True" : "";
  std::vector<std::string> out;
  if (!eager) out.push_back("compiled = " + compile_call(program));
  if (accuracy.check && !eager) {
    out.push_back(fmt::format("got = observe(compiled, make_inputs(){})", backward));
    out.push_back(fmt::format(
        "assert_matches_eager(forward, got, make_inputs, tolerance={}{}{}{}{})", accuracy.tolerance,
        backward, accuracy.strict ? ", strict=True" : "", accuracy.fp64 ? "" : ", fp64=False",
        accuracy.ignore_non_fp ? ", ignore_non_fp=True" : ""));
  } else {
    out.push_back(context.backward ? fmt::format("observe({}, make_inputs(){})", function, backward)
                                   : fmt::format("{}(*make_inputs())", function));
  }
  if (program.graph.uses_device("cuda")) out.emplace_back("torch.cuda.synchronize()");
  return out;
}

std::vector<std::string> setup_statements(const Context& context, const ReproNotes& notes) {
  std::vector<std::string> out;
  if (notes.signal == "SIGFPE")
    out.emplace_back(
        "signal.signal(signal.SIGFPE, signal.SIG_DFL)  # gmpy2 would turn it into an abort");
  if (notes.time_limit > 0)
    out.push_back(
        fmt::format("faulthandler.dump_traceback_later({}, exit=True)", notes.time_limit));
  if (notes.memory_limit > 0) out.push_back(fmt::format("limit_memory({})", notes.memory_limit));
  if (context.guard_memory)
    out.emplace_back(context.guard_reads ? "guard_memory()" : "guard_memory(reads=False)");
  if (context.matmul_precision != "highest")
    out.push_back("torch.set_float32_matmul_precision(" + python_string(context.matmul_precision) +
                  ")");
  if (!context.cudnn_tf32) out.emplace_back("torch.backends.cudnn.allow_tf32 = False");
  for (const auto& [setter, value] : context.switches)
    out.push_back(fmt::format("{}({})", setter, to_python(value)));
  if (!context.groups.empty()) {
    Arg groups = Arg::of(Arg::Kind::Dict, {});
    for (const auto& [name, size] : context.groups)
      groups.items.insert(groups.items.end(), {Arg::string(name), Arg::number(size)});
    out.push_back("fake_process_groups(" + to_python(groups) + ")");
  }
  out.push_back(fmt::format("torch.manual_seed({})", context.seed));
  return out;
}

std::string main_block(const Program& program, const ReproNotes& notes) {
  std::string out = "if __name__ == \"__main__\":\n";
  for (const auto& statement : setup_statements(program.context, notes))
    out += "    " + statement + "\n";
  out += program.context.grad ? "    with torch.enable_grad()" : "    with torch.no_grad()";
  for (const auto& [device, dtype] : program.context.autocast)
    out += fmt::format(", torch.autocast({}, torch.{})", python_string(device), dtype);
  out += ":\n";
  for (const auto& statement : run_statements(program)) out += "        " + statement + "\n";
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
  if (imports_inductor(context) || inductor_ops || !context.config.empty() ||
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

void write_data_files(const std::map<std::string, Storage>& files, const fs::path& folder) {
  for (const auto& [name, storage] : files) {
    if (is_file(folder / name)) continue;
    const auto partial = folder / ("." + name);
    write_file(partial, "");
    for_each_piece(storage, [&](const std::string& piece) { append_file(partial, piece); });
    fs::rename(partial, folder / name);
  }
}

/// The data files that a script names.
std::vector<std::string> data_files_of(const std::string& script) {
  std::vector<std::string> names;
  for (const auto part : split(script, '"')) {
    if (part.starts_with("input-") && part.ends_with(".bin") && !contains(part, "/"))
      names.emplace_back(part);
  }
  return names;
}

}  // namespace

bool imports_inductor(const Context& context) {
  return one_of(context.backend, {"inductor", "aoti"});
}

std::string graph_source(const Graph& graph) {
  std::string out;
  for (const auto& body : graph.bodies) out += function_source(body, body.name) + "\n\n";
  return out + function_source(graph, "forward");
}

std::string write_repro(const Program& program, const ReproNotes& notes, const fs::path& folder,
                        TensorStore& store) {
  Graph graph = canonical(program.graph);
  InputWriter inputs(store, program.context.switches.contains(kSetDefaultDtype));
  const auto constants = inputs.statements(gather_constants(graph), "");
  const auto definitions =
      fmt::format("{}\n\n{}\n\ndef make_inputs():\n{}    return [{}]\n\n\n",
                  constants.empty() ? "" : "\n" + constants, graph_source(graph),
                  inputs.statements(inputs_of(graph, false), "    "), argument_names(graph));
  const auto main = main_block(program, notes);
  // Constants are built as the script is loaded, so the helpers that they use come first.
  const auto early = portable_functions(constants);
  const auto late =
      replace_all(portable_functions(definitions + main), early.empty() ? "\x01" : early, "");
  auto script = fmt::format(
      "{}{}\n# {}\n# This script fails while that bug exists, and exits with 0 once it is "
      "fixed.\n{}{}{}{}{}",
      kReproMarker, kReproVersion, printable(first_line(notes.summary)),
      imports_and_settings(program.context, notes, definitions + main),
      early.empty() ? "" : "\n\n" + std::string(trim(early)) + "\n\n", definitions, late, main);
  make_directory(folder);
  const auto replaced = data_files_of(read_tail(folder / "repro.py", kMaxTextBytes));
  write_data_files(inputs.files(), folder);
  write_file(folder / "repro.py", script);
  for (const auto& name : replaced) {
    if (!inputs.files().contains(name)) fs::remove(folder / name);
  }
  return script;
}

}  // namespace fxr
