#include "harness/formats/script/script.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/archive/pt2.hpp"
#include "harness/formats/script/arguments.hpp"
#include "harness/formats/script/parting.hpp"
#include "harness/formats/script/preamble.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

void check_repro_version(const ScriptText& script) {
  const auto at = script.text.find(kReproMarker);
  if (at == std::string_view::npos) return;
  const auto found =
      to_integer(trim(first_line(script.text.substr(at + kReproMarker.size())))).value_or(0);
  if (found <= kReproVersion) return;
  throw InputError(
      script.file, script.first_line + std::ranges::count(script.text.substr(0, at), '\n'),
      fmt::format("repro format {} is newer than this fxreduce reads ({})", found, kReproVersion));
}

/// The source that defines and registers Triton kernels: all that lies between the line that
/// clears their table and the last line that adds to it.
std::string kernel_source(Lines all) {
  const auto mentions = [](const Line& line) {
    return line.text.starts_with("torch._higher_order_ops.triton_kernel_wrap.kernel_side_table.");
  };
  const auto first = std::ranges::find_if(all, mentions);
  const auto last = std::find_if(all.rbegin(), all.rend(), mentions);
  if (first == all.end() || &*first == &*last) return "";
  std::string source;
  for (const Line& line : Lines(first + 1, last.base())) {
    source += std::string(line.indent - std::min(line.indent, first->indent), ' ') +
              std::string(line.text) + "\n";
  }
  return source;
}

bool is_aten_only(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [](const Node& node) {
    return node.target.starts_with("torch.ops.") || node.target.starts_with("torch.sym_") ||
           node.target.starts_with("operator.") || node.target.starts_with("math.") ||
           node.target.starts_with("torch._sym_") || node.target.starts_with("builtins.");
  });
}

void attach_arguments(Graph& graph, std::vector<Input> values, const Outline& outline,
                      std::size_t forward, const Reading& reading) {
  const auto wanted = read_signature(outline.lines, forward, reading.file).parameters.size();
  if (values.size() != wanted) {
    const auto loader = outline.functions.find("load_args");
    const Lines block =
        loader == outline.functions.end() ? Lines{} : block_under(outline.lines, loader->second);
    throw InputError(
        reading.file, (block.empty() ? outline.lines.back() : block.back()).number,
        fmt::format("forward takes {}, but the script builds {} (is the file truncated?)",
                    plural(wanted, "input"), values.size()));
  }
  for (std::size_t i = 0; i < wanted; ++i) {
    Input& input = graph.inputs[i];
    input.tensor = std::move(values[i].tensor);
    input.scalar = std::move(values[i].scalar);
    input.guessed = std::move(values[i].guessed);
    input.resize = std::move(values[i].resize);
    if (values[i].role == Input::Role::Parameter) input.role = Input::Role::Parameter;
  }
}

Runnable read_launched_archive(const Preamble& preamble, const Reading& reading) {
  const auto name = preamble.exported_program.filename();
  for (const auto& path : {reading.options.save_dir / name, reading.folder / "checkpoints" / name,
                           reading.folder / name, reading.folder / preamble.exported_program}) {
    if (path != name && is_file(path)) return read_pt2(path, reading.options, reading.loaded);
  }
  throw InputError(
      reading.file,
      fmt::format("its graph is in {}, which was not found; put its checkpoints folder beside "
                  "it, or pass --save-dir",
                  name.string()));
}

/// Returns the name of the format, where the preamble did not tell.
std::string read_graph(const ScriptText& script, const Outline& outline, Preamble& preamble,
                       Reading& reading) {
  const bool repro =
      outline.functions.contains("forward") &&
      (outline.functions.contains("make_inputs") || contains(script.text, kReproMarker));
  if (!repro && outline.root() == nullptr) {
    const bool dump = contains(script.text, "from torch._dynamo.testing import rand_strided") ||
                      contains(script.text, kReproMarker);
    throw InputError(
        script.file,
        dump && !outline.lines.empty() ? outline.lines.back().number : script.first_line,
        dump ? "the file ends before its graph (is it truncated?)"
             : "no FX graph here: there is no module class with a forward(). To minify a program, "
               "run: fxreduce minify -o out -- python app.py");
  }
  const auto twin_lines = logical_lines(script.readable);
  const Outline twin(twin_lines);
  const auto forward = repro ? outline.functions.at("forward") : outline.root()->forward.value();
  Runnable& runnable = preamble.entry.runnable;
  runnable.graph = repro ? read_root_function(outline, preamble.constants, reading)
                         : read_root_module(outline, &twin, reading);
  // Read as one call of a graph, a program would lose whatever else it does.
  if (script.compiles && !is_annotated(outline.lines, forward) &&
      !(is_aten_only(runnable.graph) && contains(script.text, "args = [")))
    throw InputError(script.file, outline.lines[forward].number, "this is a model, not a graph");
  const auto annotations =
      twin.root() == nullptr
          ? std::vector<Parameter>{}
          : read_signature(twin_lines, twin.root()->forward.value(), script.file).parameters;
  attach_arguments(runnable.graph,
                   read_arguments(outline, forward, used_names(runnable.graph), annotations,
                                  preamble.save_dir, reading),
                   outline, forward, reading);
  fill_repeats(runnable.graph, reading.options.store);
  if (repro) {
    set_promises(runnable.graph, preamble.promises);
    // The plain form names the grad mode only where it is off.
    const auto needs_grad = [](const Input& input) {
      return input.tensor && input.tensor->requires_grad;
    };
    runnable.context.grad |=
        !preamble.no_grad && std::ranges::any_of(runnable.graph.inputs, needs_grad);
    return "repro";
  }
  // AOTAutograd would have put a print inside with_effects.
  if ((preamble.format.empty() && !is_aten_only(runnable.graph)) ||
      std::ranges::count(runnable.graph.nodes, "torch.ops.higher_order.print", &Node::target) > 0)
    runnable.context.level = Level::Torch;
  if (outline.functions.contains("load_args")) {
    if (preamble.format.empty())
      reading.loaded.warn(script.file + ": the closing run_repro() call is missing");
    return runnable.context.level == Level::Aten ? "after-aot" : "after-dynamo";
  }
  return contains_any(script.text, {"rand_strided", "InputReader"}) ? "legacy" : "readable";
}

std::string read_script(const ScriptText& script, Lines all, const ReadOptions& options,
                        Loaded& loaded) {
  check_repro_version(script);
  const Outline outline(all);
  Reading reading{
      .file = script.file, .folder = script.folder, .options = options, .loaded = loaded};
  Preamble preamble = read_preamble(outline, reading);
  Runnable& runnable = preamble.entry.runnable;
  std::string format = "aoti";
  if (all.size() == 1 && all[0].text.starts_with("Repro is not generated due to ")) {
    format = "after-aot";
    reading.unsupported = "torch wrote no graph here, since it has hooks for the backward pass";
  } else if (preamble.exported_program.empty()) {
    format = read_graph(script, outline, preamble, reading);
  } else {
    Runnable exported = read_launched_archive(preamble, reading);
    runnable.graph = std::move(exported.graph);
    reading.unsupported = exported.context.unsupported;
    runnable.context.level = Level::Torch;
    runnable.context.backend = &packaging_backend();
  }
  if (format == "after-dynamo" || format == "legacy")
    runnable.context.backward = runnable.context.grad;
  if (options.allow_code) {
    runnable.context.kernels = kernel_source(all);
    trust_as_needed(runnable);
  }
  runnable.context.unsupported = reading.unsupported;
  std::vector<std::string> invented;
  for (const auto& [name, value] : reading.symbols.invented())
    invented.push_back(name + " = " + to_python(value));
  if (!invented.empty()) {
    loaded.warn(fmt::format("{}: gives no value for some size symbols; using {}", script.file,
                            shorten(join(invented, ", "), 200)));
  }
  at_line(script.file, all.back(), [&] { validate(runnable); });
  preamble.entry.label =
      script.first_line == 1 ? script.file : fmt::format("{}:{}", script.file, script.first_line);
  loaded.entries.push_back(std::move(preamble.entry));
  return format;
}

}  // namespace

std::string read_scripts(const std::vector<ScriptText>& texts, const ReadOptions& options,
                         Loaded& loaded) {
  std::string format;
  std::vector<InputError> faults;
  for (const auto& text : texts) {
    const auto all = logical_lines(text.text, text.first_line);
    const auto parts = separate_scripts(all);
    for (const Lines part : parts) {
      ScriptText script = text;
      if (parts.size() > 1) {
        script.text = {part.front().text.data(), part.back().text.data() + part.back().text.size()};
        script.first_line = part.front().number;
      }
      if (parts.size() > 1 || texts.size() > 1) script.readable = {};
      try {
        const auto found = read_script(script, part, options, loaded);
        if (format.empty()) format = found;
      } catch (const InputError& fault) {
        faults.push_back(fault);
      }
    }
  }
  if (format.empty()) throw InputError(faults.at(0).what());
  for (const auto& fault : faults) loaded.warn(std::string("skipped a graph: ") + fault.what());
  return format;
}

}  // namespace fxr
