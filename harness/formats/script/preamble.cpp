#include "harness/formats/script/preamble.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/formats/script/module_names.hpp"
#include "harness/graph/allow.hpp"

namespace fxr {
namespace {

/// Scripts from before Dynamo and Inductor moved into torch use their old names.
std::string modern_key(std::string_view name) {
  if (name.starts_with("torchdynamo.") || name.starts_with("torchinductor."))
    return "torch._" + std::string(name.substr(5));
  return std::string(name);
}

bool is_constant_name(std::string_view name) {
  return name.starts_with('c') && to_integer(name.substr(1));
}

bool is_input_name(std::string_view name) {
  return contains("xs", name.substr(0, 1)) && name.size() > 1 && is_digit(name.back());
}

/// A backend that is a function, or is chosen at run time, gets a name that no backend has.
std::string backend_name(const Expr& given) {
  if (given.is(Expr::Kind::Literal)) return given.value.text;
  return fmt::format("<{}>", given.is(Expr::Kind::Name) ? given.text : "an expression");
}

const Mode* mode_in_form(std::string_view key, Mode::Form form) {
  const Mode* mode = find_mode(key);
  return mode != nullptr && mode->form == form ? mode : nullptr;
}

std::vector<std::size_t> positions(const Expr* list) {
  std::vector<std::size_t> out;
  for (const auto& item : list == nullptr ? Arg{}.items : literal(*list).items)
    out.push_back(item.integer);
  return out;
}

class PreambleReader {
 public:
  PreambleReader(const Module* root, Reading& reading)
      : reading_(reading),
        context_(out_.entry.runnable.context),
        modules_(root == nullptr ? "" : root->name) {}

  void read(const Line& line) {
    place_ = reading_.place(line);
    if (contains(line.text, "import run_repro")) note_kind(line.text);
    std::vector<Statement> statements;
    try {
      statements = reading_.definitions.read(line.text);
    } catch (const Malformed&) {
      // Dumps hold lines that are not Python, and pastes hold prose. Only a few lines matter.
      if (line.text.starts_with("run_repro(")) throw;
      const auto key = trim(line.text.substr(0, line.text.find('=')));
      if (is_config_key(key)) refuse(std::string(key));
    }
    for (const auto& statement : statements) {
      if (statement.kind == Statement::Kind::Assign &&
          assignment(statement.targets[0], statement.value))
        continue;
      calls_in(statement.value);
      modules_.note(statement);
    }
  }

  Preamble finish() { return std::move(out_); }

 private:
  void note_kind(std::string_view line) {
    out_.format = contains(line, "after_dynamo") ? "after-dynamo"
                                                 : (contains(line, "aoti") ? "aoti" : "after-aot");
    if (out_.format != "after-dynamo") return;
    context_.level = Level::Torch;
    context_.grad = true;
  }

  void refuse(const std::string& key) {
    if (config_permission(key, {}) == Permission::Irrelevant) return;
    reading_.loaded.warn(
        fmt::format("{}: ignored {}: its value is not a constant", place_, shorten(key, 100)));
  }

  void set_config(const std::string& key, const Expr& value) {
    try {
      admit_config(context_, key, literal(value), place_, reading_.options, reading_.loaded);
    } catch (const Malformed&) {
      refuse(key);
    }
  }

  void set_options(const Expr& options) {
    for (std::size_t i = 0; options.value.is(Arg::Kind::Dict) && i + 1 < options.items.size();
         i += 2)
      set_config("torch._inductor.config." + text_literal(options.items[i]), options.items[i + 1]);
  }

  bool assignment(const Expr& target, const Expr& value) {
    if (target.is(Expr::Kind::Subscript) && target.items[0].text == "os.environ") {
      admit_env(context_, target.items[1].value.text, value.value.text, place_, reading_.options,
                reading_.loaded);
    } else if (const auto key = modern_key(target.text); is_config_key(key)) {
      set_config(key, value);
    } else if (is_symbol(target.text) && value.value.is(Arg::Kind::Int)) {
      reading_.symbols.bind(target.text, value.value.integer);
    } else if (is_constant_name(target.text) && value.is(Expr::Kind::Call) &&
               !modules_.is_module(value)) {
      out_.constants[target.text] = evaluate_input(value, out_.constants, reading_);
    } else if (const Mode* mode = mode_in_form(target.text, Mode::Form::Assign)) {
      admit_mode(*mode, literal(value));
    } else if (target.text == "config_patches" && value.value.is(Arg::Kind::Dict)) {
      set_options(value);
    } else {
      return false;
    }
    return true;
  }

  void calls_in(const Expr& expr) {
    // The seed of an input's generator is not the script's.
    if (expr.is(Expr::Kind::Keyword) && expr.text == "generator") return;
    for (const auto& item : expr.items) calls_in(item);
    if (!expr.is(Expr::Kind::Call) || launcher_call(expr)) return;
    try {
      if (!module_call(expr) && !driver_call(expr) && !state_call(expr)) unknown_call(expr);
    } catch (const Malformed& fault) {
      reading_.loaded.warn(fmt::format("{}: ignored a call: {}", place_, fault.what()));
    }
  }

  /// A call of the graph's module, or of a method that moves it.
  bool module_call(const Expr& call) {
    if (modules_.is_module(call.items[0])) return true;
    const auto method = method_call(call);
    if (!method || !Placement::knows(method->method) || !modules_.is_module(method->receiver))
      return false;
    reading_.placement.note(method->method, call);
    return true;
  }

  /// The calls that PyTorch's scripts make.
  bool launcher_call(const Expr& call) {
    const auto callee = call.callee();
    if (callee == "run_repro") {
      const auto* accuracy = call.keyword("accuracy");
      context_.accuracy.check = flag(accuracy);
      context_.accuracy.strict = accuracy != nullptr && accuracy->value.text == "strict_accuracy";
      if (const auto* text = call.keyword("check_str")) out_.entry.check_str = text->value.text;
      if (const auto* backend = call.keyword("backend")) set_backend(backend_name(*backend));
      if (flag(call.keyword("is_inference"))) context_.role = "inference";
      if (flag(call.keyword("autocast"))) set_autocast(context_.modes, "cuda", "float16");
    } else if (callee == "torch.export.load") {
      out_.exported_program = text_literal(call.required(0, "f"));
    } else if (callee.ends_with("fake_process_groups")) {
      const Arg groups = literal(call.required(0, "groups"));
      for (std::size_t i = 0; i + 1 < groups.items.size(); i += 2) {
        const Arg& info = groups.items[i + 1];
        const auto size = std::ranges::find(info.items, "size", &Arg::text);
        context_.groups[groups.items[i].text] =
            info.items.end() - size > 1 ? size[1].integer : info.integer;
      }
    } else if (callee.ends_with("dynamo.optimize")) {
      note_kind("after_dynamo");
    } else if (callee != "InputReader") {
      return false;
    }
    if (const auto* folder = call.keyword("save_dir")) out_.save_dir = folder->value.text;
    return true;
  }

  /// The calls by which a repro.py compiles and runs its graph.
  bool driver_call(const Expr& call) {
    const auto callee = call.callee();
    if (callee == "compile_aten") {
      if (flag(call.keyword("is_inference"))) context_.role = "inference";
      if (flag(call.keyword("is_backward"))) context_.role = "backward";
      out_.promises = {.static_inputs = positions(call.keyword("static_input_idxs")),
                       .visible_outputs = positions(call.keyword("visible"))};
    } else if (one_of(callee, {"torch.compile", "compile_dynamic"})) {
      context_.level = Level::Torch;
      const auto* backend = call.keyword("backend");
      set_backend(backend == nullptr ? "" : backend_name(*backend));
      compiles_ = true;
      if (const auto* options = call.keyword("options")) set_options(*options);
      if (const auto* mode = call.keyword("mode");
          mode != nullptr && one_of(mode->value.text, {"reduce-overhead", "max-autotune"}))
        set_config("torch._inductor.config.triton.cudagraphs", parse_expression("True"));
    } else if (callee == "torch.testing.assert_close") {
      context_.accuracy.check = true;
      if (const auto* tolerance = call.keyword("atol"))
        context_.accuracy.tolerance = real_literal(*tolerance);
    } else if (callee == "torch.autograd.grad") {
      context_.backward |= !is_zero_tensor_recipe(call);
    } else if (const Backend* helped = find_backend(&Backend::helper, callee)) {
      context_.backend = helped;
    } else if (callee == "forward") {
      if (!compiles_) context_.backend = &eager_backend();
    } else if (callee == "assert_matches_eager") {
      context_.accuracy = {.check = true,
                           .strict = flag(call.keyword("strict")),
                           .fp64 = flag(call.keyword("fp64"), true),
                           .ignore_non_fp = flag(call.keyword("ignore_non_fp"))};
      if (const auto* tolerance = call.keyword("tolerance"))
        context_.accuracy.tolerance = real_literal(*tolerance);
    } else if (!one_of(callee, {"observe", "inputs_for_replay"})) {
      return false;
    }
    context_.backward |= flag(call.keyword("backward"));
    return true;
  }

  bool state_call(const Expr& call) {
    const auto callee = call.callee();
    if (callee == "torch.enable_grad") {
      context_.grad = true;
    } else if (callee == "torch.no_grad") {
      out_.no_grad = true;
    } else if (one_of(callee, {kAutocast, "torch.amp.autocast"})) {
      autocast(device_literal(call.required(0, "device_type")), call.argument(1, "dtype"),
               call.argument(2, "enabled"));
    } else if (one_of(callee, {"torch.cuda.amp.autocast", "torch.cpu.amp.autocast"})) {
      autocast(std::string(split(callee, '.')[1]), call.argument(1, "dtype"),
               call.argument(0, "enabled"));
    } else if (const Mode* mode = mode_in_form(callee, Mode::Form::Call)) {
      const Expr* precision = call.keyword("precision");
      admit_mode(*mode, literal(precision != nullptr ? *precision : call.required(0, "value")));
    } else if (callee == "torch.manual_seed") {
      context_.seed = call.required(0, "seed").value.integer;
    } else if (callee == "faulthandler.dump_traceback_later") {
      out_.entry.timeout = real_literal(call.required(0, "timeout"));
    } else if (callee == "guard_memory") {
      context_.guard_memory = true;
      context_.guard_reads = flag(call.keyword("reads"), true);
    } else {
      return false;
    }
    return true;
  }

  void autocast(const std::string& device, const Expr* dtype, const Expr* enabled) {
    const auto* usual = device == "cpu" ? "bfloat16" : "float16";
    if (flag(enabled, true))
      set_autocast(context_.modes, device,
                   std::string(dtype_named(dtype == nullptr ? usual : dtype->text).name));
  }

  void admit_mode(const Mode& mode, const Arg& value) {
    if (mode.allows(value)) return set_mode(context_.modes, mode, value);
    reading_.loaded.warn(fmt::format("{}: ignored {}: that value is not allowed", place_,
                                     shorten(mode.source(value), 100)));
  }

  void set_backend(const std::string& name) {
    admit_backend(context_, &Backend::torch_name, name, place_, reading_.loaded);
  }

  void unknown_call(const Expr& call) {
    const auto callee = call.callee();
    const auto root = callee.substr(0, callee.find('.'));
    const bool expected =
        one_of(root, {"torch",    "",         "Repro",       "mod",
                      "opt_mod",  "compiled", "make_fx",     "compile_fx_inner",
                      "dist",     "reader",   "device",      "len",
                      "triton",   "tl",       "signal",      "make_inputs",
                      "symbolic", "print",    "load_tensor", "dynamic",
                      "float",    "complex",  "rand_strided"}) ||
        callee.ends_with(".append") || callee.ends_with(".extend") || is_input_name(root) ||
        callee.starts_with("__") ||
        one_of(callee, {"os.environ.pop", "AssertionError", "got.untyped_storage"});
    if (callee.ends_with("load_config") || callee == "__import__" || callee == "torch.load" ||
        !expected) {
      reading_.loaded.warn(fmt::format("{}: {}() was not run: a script is read as data", place_,
                                       shorten(callee, 60)));
    }
  }

  Reading& reading_;
  Preamble out_;
  Context& context_;
  ModuleNames modules_;
  std::string place_;
  bool compiles_ = false;
};

}  // namespace

Preamble read_preamble(const Outline& outline, Reading& reading) {
  PreambleReader reader(outline.root(), reading);
  for (const auto index : outline.statements) {
    at_line(reading.file, outline.lines[index], [&] { reader.read(outline.lines[index]); });
  }
  return reader.finish();
}

}  // namespace fxr
