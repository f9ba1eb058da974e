#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/repro_inputs.hpp"
#include "harness/formats/repro_parts.hpp"
#include "harness/formats/script/script.hpp"

namespace fxr {
namespace {

constexpr std::string_view kInductorSetting = "torch._inductor.config.";

class PlainWriter {
 public:
  PlainWriter(const Runnable& runnable, const ReproNotes& notes, std::optional<FairTest> test,
              TensorStore& store)
      : runnable_(runnable),
        context_(runnable.context),
        notes_(notes),
        test_(std::move(test)),
        graph_(canonical(runnable.graph)),
        inputs_(store, helpers_, context_.modes.contains(kSetDefaultDtype)) {
    inputs_.plain = true;
    graph_.single_output = graph_.outputs.size() == 1;
    for (std::size_t at = 0; const auto& input : inputs_of(graph_, false)) {
      if (input.tensor && input.tensor->requires_grad) differentiated_[at] = input.name;
      ++at;
    }
  }

  [[nodiscard]] bool can_write() const { return !goes_backward() || graph_.single_output; }

  Repro write(std::int64_t most_inline) {
    inputs_.most_inline = most_inline;
    // A ZeroTensor is made by a backward pass, so the inputs come before any change of mode.
    auto code = inputs_.statements(gather_constants(graph_), "") + inputs();
    for (const auto& statement : setup_statements(context_, notes_, helpers_))
      code = statement.starts_with("guard_memory") || statement.starts_with("torch.set_default")
                 ? statement + "\n" + code
                 : code + statement + "\n";
    if (context_.seed != 0) code += fmt::format("torch.manual_seed({})\n", context_.seed);
    code = graph_source(graph_, Level::Torch) + "\n\n" + code + in_modes(calls());
    Repro repro{fmt::format("{}{}\n# {}\n{}\n\n{}{}", kReproMarker, kReproVersion,
                            shorten(printable(first_line(notes_.summary)), 110), opening(code),
                            helpers_.take_source(), code)};
    inputs_.add_files(repro);
    return repro;
  }

 private:
  [[nodiscard]] bool goes_backward() const {
    return context_.backward && !differentiated_.empty() && !context_.eager_raises &&
           !(test_ && one_of(test_->what, {"outputs", "alias"}));
  }
  [[nodiscard]] bool has_two_sets() const { return test_ && test_->what == "inputs"; }

  std::string inputs() {
    if (!has_two_sets()) return inputs_.statements(inputs_of(graph_, false), "");
    return fmt::format(
        "def make_inputs():\n{}    return [{}]\n\n\nours, theirs = make_inputs(), make_inputs()\n",
        inputs_.statements(inputs_of(graph_, false), "    "), argument_names(graph_));
  }

  [[nodiscard]] std::string compiled() const {
    if (!context_.backend->compiles) return "forward";
    std::string arguments;
    if (context_.backend != &default_backend())
      arguments += ", backend=" + python_string(context_.backend->torch_name);
    if (graph_.is_dynamic()) arguments += ", dynamic=True";
    Arg options = Arg::of(Arg::Kind::Dict, {});
    for (const auto& [key, value] : context_.config) {
      if (is_option(key))
        options.items.insert(options.items.end(),
                             {Arg::string(key.substr(kInductorSetting.size())), value});
    }
    if (options.items.size() == 2 && context_.asks_for_cuda_graphs()) {
      arguments += ", mode=\"reduce-overhead\"";
    } else if (!options.items.empty()) {
      arguments += ", options=" + to_python(options);
    }
    return "torch.compile(forward" + arguments + ")";
  }

  /// A fault that one of Inductor's own switches injects stands on a line of its own, to be seen.
  [[nodiscard]] bool is_option(const std::string& key) const {
    return context_.backend == &default_backend() && key.starts_with(kInductorSetting) &&
           !key.ends_with("_TESTING_ONLY");
  }

  [[nodiscard]] std::string call_of(const std::string& function, const std::string& set) const {
    auto call =
        fmt::format("{}({})", function, has_two_sets() ? "*" + set : argument_names(graph_));
    if (goes_backward()) {
      std::vector<std::string> leaves;
      for (const auto& [at, name] : differentiated_)
        leaves.push_back(has_two_sets() ? fmt::format("{}[{}]", set, at) : name);
      call = fmt::format("torch.autograd.grad({}.sum(), [{}])", call, join(leaves, ", "));
    }
    return has_two_sets() ? fmt::format("({}, {})", call, set) : call;
  }

  [[nodiscard]] std::vector<std::string> calls() const {
    std::vector<std::string> out;
    auto function = compiled();
    if (context_.eager_raises) return expecting_an_error(call_of(function, ""));
    if (runnable_.replays()) {
      out.push_back("compiled = " + std::exchange(function, "compiled"));
      out.emplace_back(test_ ? "for _ in range(2):  # warm-up and recording"
                             : "for _ in range(3):  # warm-up, recording and replay");
      out.push_back("    " + call_of(function, ""));
    } else if (!test_) {
      out.push_back(call_of(function, ""));
    }
    if (test_ && test_->what == "alias") {
      out.push_back("got = " + call_of(function, "") +
                    (graph_.single_output ? "" : fmt::format("[{}]", test_->output)));
      out.push_back(fmt::format("if got.untyped_storage() is {}.untyped_storage():",
                                inputs_of(graph_, false).at(test_->input).name));
      out.push_back(
          fmt::format("    raise AssertionError({})", python_string(first_line(notes_.message))));
    } else if (test_) {
      out.push_back("got = " + call_of(function, "ours"));
      out.push_back(
          fmt::format("torch.testing.assert_close(got, {0}, rtol={1}, atol={1}, equal_nan=True)",
                      call_of("forward", "theirs"), test_->tolerance));
    } else if (graph_.uses_device("cuda")) {
      out.emplace_back("torch.cuda.synchronize()");
    }
    return out;
  }

  [[nodiscard]] std::string in_modes(const std::vector<std::string>& statements) const {
    std::vector<std::string> modes;
    if (!context_.grad && !differentiated_.empty()) modes.emplace_back("torch.no_grad()");
    for (const auto& [key, value] : context_.modes) {
      if (const Mode* mode = find_mode(key); mode->form == Mode::Form::With)
        modes.push_back(mode->source(value));
    }
    std::string out = modes.empty() ? "" : "with " + join(modes, ", ") + ":\n";
    for (const auto& statement : statements) out += wrapped(statement, modes.empty() ? "" : "    ");
    return out;
  }

  /// The imports, and the settings that `torch.compile` does not take.
  [[nodiscard]] std::string opening(const std::string& code) const {
    std::string out;
    for (const std::string module : {"faulthandler", "math", "operator"}) {
      if (contains_any(code, {" " + module + ".", "\n" + module + "."}))
        out += "import " + module + "\n";
    }
    if (!context_.env.empty()) out += "import os\n";
    for (const auto& [name, value] : context_.env)
      out += fmt::format("os.environ[{}] = {}\n", python_string(name), python_string(value));
    std::string settings;
    for (const auto& [key, value] : context_.config) {
      if (!is_option(key)) settings += fmt::format("{} = {}\n", key, to_python(value));
    }
    out += out.empty() ? "import torch\n" : "\nimport torch\n";
    // Inductor defines operators of its own.
    if (!settings.empty() || contains(replace_all(code, "torch.ops.aten.", ""), "torch.ops.") ||
        notes_.memory_limit > 0)
      out += "import torch._inductor.compile_fx\n";
    for (const auto& module : context_.imports) out += "import " + module + "\n";
    return settings.empty() ? out : out + "\n" + settings;
  }

  const Runnable& runnable_;
  const Context& context_;
  const ReproNotes& notes_;
  std::optional<FairTest> test_;
  Graph graph_;
  Helpers helpers_;
  InputWriter inputs_;
  std::map<std::size_t, std::string> differentiated_;  ///< by their place among the arguments
};

}  // namespace

std::optional<Repro> plain_repro(const Runnable& runnable, const ReproNotes& notes,
                                 TensorStore& store) {
  const Context& context = runnable.context;
  const Backend& backend = *context.backend;
  const bool compares = context.accuracy.check && backend.compiles && !context.eager_raises;
  const auto test = compares ? notes.fair_test : std::nullopt;
  if (!backend.helper.empty() || !context.kernels.empty() ||
      (context.level == Level::Aten && backend.takes_aten()) ||
      (compares && (!test || context.accuracy.ignore_non_fp)) ||
      (runnable.replays() && test && test->what == "inputs"))
    return std::nullopt;
  PlainWriter writer(runnable, notes, test, store);
  if (!writer.can_write()) return std::nullopt;
  // One file is the handier, until the data drowns the code.
  constexpr std::size_t kMostLines = 15;
  constexpr std::int64_t kFewElements = 16;
  Repro whole = writer.write(InputWriter::kMostInline);
  Repro apart = PlainWriter(runnable, notes, test, store).write(kFewElements);
  const auto lines = code_lines(whole.script);
  return lines > std::max(kMostLines, code_lines(apart.script)) ? apart : whole;
}

}  // namespace fxr
