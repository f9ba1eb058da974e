#include "harness/formats/repro.hpp"

#include <fmt/format.h>

#include <ostream>

#include "harness/base/text.hpp"
#include "harness/formats/helpers.hpp"
#include "harness/formats/repro_inputs.hpp"
#include "harness/formats/repro_parts.hpp"
#include "harness/formats/script/script.hpp"
#include "harness/formats/script/syntax.hpp"
#include "harness/graph/promises.hpp"

namespace fxr {
namespace {

std::string compile_call(const Runnable& runnable, Helpers& helpers) {
  const Context& context = runnable.context;
  const Backend& backend = *context.backend;
  if (!backend.helper.empty()) return helpers.use(backend.helper) + "(forward, make_inputs())";
  const bool dynamic = runnable.graph.is_dynamic();
  if (context.level == Level::Aten && backend.takes_aten()) {
    const auto wrapper = context.config.find("torch._inductor.config.cpp_wrapper");
    const Promises promises = promises_of(runnable.graph);
    const auto listed = [](std::string_view name, const std::vector<std::size_t>& positions) {
      return positions.empty() ? "" : fmt::format(", {}=[{}]", name, fmt::join(positions, ", "));
    };
    return fmt::format("{}(forward, {}{}{}{}{})", helpers.use("compile_aten"),
                       dynamic ? helpers.use("symbolic") + "(make_inputs())" : "make_inputs()",
                       listed("visible", promises.visible_outputs),
                       listed("static_input_idxs", promises.static_inputs),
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
  if (context.eager_raises)
    return expecting_an_error(compile_call(runnable, helpers) + "(*make_inputs())");
  if (!eager) out.push_back("compiled = " + compile_call(runnable, helpers));
  const auto inputs = [&] {
    return runnable.replays() ? fmt::format("{}(compiled, make_inputs{})",
                                            helpers.use("inputs_for_replay"), backward)
                              : "make_inputs()";
  };
  if (accuracy.check && !eager) {
    out.push_back(
        fmt::format("got = {}(compiled, {}{})", helpers.use("observe"), inputs(), backward));
    out.push_back(fmt::format("{}(forward, got, make_inputs, tolerance={}{}{}{}{}{})",
                              helpers.use("assert_matches_eager"), accuracy.tolerance, backward,
                              accuracy.strict ? ", strict=True" : "",
                              accuracy.fp64 ? "" : ", fp64=False",
                              accuracy.ignore_non_fp ? ", ignore_non_fp=True" : "",
                              context.level == Level::Aten ? ", aten=True" : ""));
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

std::string main_block(const Runnable& runnable, const ReproNotes& notes, Helpers& helpers) {
  std::string out = "if __name__ == \"__main__\":\n";
  if (notes.signal == "SIGFPE")
    out +=
        "    signal.signal(signal.SIGFPE, signal.SIG_DFL)  # gmpy2 would turn it into an abort\n";
  for (const auto& statement : setup_statements(runnable.context, notes, helpers))
    out += "    " + statement + "\n";
  out += fmt::format("    torch.manual_seed({})\n", runnable.context.seed);
  out += runnable.context.grad ? "    with torch.enable_grad()" : "    with torch.no_grad()";
  for (const auto& [key, value] : runnable.context.modes) {
    if (const Mode* mode = find_mode(key); mode->form == Mode::Form::With)
      out += ", " + mode->source(value);
  }
  out += ":\n";
  for (const auto& statement : run_statements(runnable, helpers))
    out += wrapped(statement, "        ");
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

Repro graph_repro(const Runnable& runnable, const ReproNotes& notes, TensorStore& store) {
  Graph graph = canonical(runnable.graph);
  Helpers helpers;
  InputWriter inputs(store, helpers, runnable.context.modes.contains(kSetDefaultDtype));
  const auto constants = inputs.statements(gather_constants(graph), "");
  // Constants are built as the script is loaded, so the helpers that they use come first.
  const auto early = helpers.take_source();
  const auto definitions = fmt::format(
      "{}\n\n{}\n\ndef make_inputs():\n{}    return [{}]\n\n\n",
      constants.empty() ? "" : "\n" + constants, graph_source(graph, runnable.context.level),
      inputs.statements(inputs_of(graph, false), "    "), argument_names(graph));
  const auto main = main_block(runnable, notes, helpers);
  Repro repro{fmt::format(
      "{}{}\n# {}\n# This script fails while that bug exists, and exits with 0 once it is "
      "fixed.\n{}{}{}{}{}",
      kReproMarker, 1, printable(first_line(notes.summary)),
      imports_and_settings(runnable.context, notes, definitions + main),
      early.empty() ? "" : "\n\n" + std::string(trim(early)) + "\n\n", definitions,
      helpers.take_source(), main)};
  inputs.add_files(repro);
  return repro;
}

}  // namespace fxr
