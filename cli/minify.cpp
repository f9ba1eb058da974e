#include <fmt/format.h>

#include "cli/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "minifier/from_program.hpp"
#include "minifier/scenario.hpp"

namespace fxr {
namespace {

std::string describe(const Result& result, const fs::path& folder) {
  if (!result.reduced) {
    auto text = result.ops_before == 0 ? "nothing to reduce"
                                       : "nothing to reduce: the graph " +
                                             std::string(result.verdict.failed() ? "gives " : "") +
                                             result.verdict.summary();
    if (result.verdict.outcome == Outcome::Invalid)
      text += "\nTo minify that failure, pass --backend eager.";
    return text + "\n" + join(result.notes, "\n");
  }
  return fmt::format(
      "{}\n{} -> {} in {:.1f} s, {}; {}{}\n{}\n{}", result.verdict.summary(), result.ops_before,
      plural(result.program.graph.ops(), "op"), result.seconds, plural(result.trials, "trial"),
      result.verified ? "verified in a fresh interpreter" : "NOT verified in a fresh interpreter",
      result.stage.empty() ? "" : "; stage at fault: " + result.stage,
      (folder / "repro.py").string(), (folder / "report.md").string());
}

int minify_scenario_file(const Arguments& arguments, Lab& lab) {
  const Stopwatch clock;
  const auto result = minify_scenario(
      parse_scenario(read_file(arguments.input), arguments.input, lab.workspace().store()),
      arguments.output, lab);
  const bool failed = !result.report.findings.empty();
  Json json = encode(result.report);
  json.update({{"outcome", failed ? "mismatch" : "pass"},
               {"phase", "run"},
               {"signal", nullptr},
               {"signature", result.report.signature()},
               {"ops_before", count_ops(result.before)},
               {"ops_after", count_ops(result.after)},
               {"steps_before", result.before.size()},
               {"steps_after", result.after.size()},
               {"trials", result.trials},
               {"seconds", clock.seconds()},
               {"verified", result.verified}});
  print_result(arguments, json,
               failed ? fmt::format("{}\n{} -> {}; {}\n{}", render_text(result.report),
                                    result.before.size(), plural(result.after.size(), "step"),
                                    result.verified ? "verified" : "NOT verified",
                                    (fs::path(arguments.output) / "repro.py").string())
                      : "nothing to reduce: the scenario has no finding");
  return failed ? kDone : kFound;
}

/// A program is minified with the interpreter that it names, unless --python names another.
void use_programs_python(const std::vector<std::string>& program, Settings& settings) {
  if (!settings.python.empty() || program.empty()) return;
  const auto path = find_program(program[0]);
  if (path.filename().string().starts_with("python")) {
    settings.python = path;
  } else if (path.filename() == "torchrun" && is_file(path.parent_path() / "python")) {
    settings.python = path.parent_path() / "python";
  }
}

}  // namespace

int minify_command(const Arguments& arguments) {
  if (arguments.input.empty() == arguments.program.empty())
    throw InputError("minify takes either an INPUT or, after --, a program");
  Settings settings = merge_settings(arguments.flags);
  use_programs_python(arguments.program, settings);
  const MinifyOptions options{.input = arguments.input + shell_join(arguments.program),
                              .folder = arguments.output,
                              .resume = arguments.resume,
                              .test_command = arguments.test};
  Workspace workspace;
  Pool pool(workspace);
  std::optional<Loaded> loaded;
  if (arguments.program.empty() && !is_scenario_file(arguments.input)) {
    loaded = load_input(arguments, settings, workspace.store());
    print_warnings(*loaded);
  }
  Lab lab(settings, pool);
  if (is_scenario_file(arguments.input)) return minify_scenario_file(arguments, lab);
  const Result result =
      loaded ? minify(*loaded, options, lab) : minify_program(arguments.program, options, lab);
  print_result(arguments, encode(result), describe(result, arguments.output));
  if (result.verdict.outcome == Outcome::Unsupported) return kUnavailable;
  return result.reduced ? kDone : kFound;
}

}  // namespace fxr
