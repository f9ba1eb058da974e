#include "minifier/steps/minify.hpp"

#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "minifier/report/outcome.hpp"

namespace fxr {
namespace {

/// A program is minified with the interpreter that it names, unless --python names another.
void use_programs_python(const std::vector<std::string>& program, Settings& settings) {
  if (!settings.python.empty() || program.empty()) return;
  const auto path = find_program(program[0]);
  if (path.filename().string().starts_with("python")) {
    settings.python = path;
  } else if (one_of(path.filename().native(), {"torchrun", "pytest", "accelerate"}) &&
             is_file(path.parent_path() / "python")) {
    settings.python = path.parent_path() / "python";
  }
}

}  // namespace

int minify_command(const Arguments& arguments) {
  if (arguments.input.empty() == arguments.program.empty())
    throw InputError(
        "minify takes either an INPUT or, after --, a program, as in: fxreduce minify -o out -- "
        "python app.py");
  Settings settings = merge_settings(arguments.flags);
  use_programs_python(arguments.program, settings);
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  const Result result = minify(
      {.file = arguments.input,
       .graph = arguments.graph,
       .command = arguments.program,
       .already_raised = arguments.already_raised,
       .verbose = arguments.verbose},
      {.folder = arguments.output, .resume = arguments.resume, .test_command = arguments.test},
      installation);
  const auto text = render_outcome(result, arguments.output);
  Json json = encode(result);
  json["summary"] = trim(text);
  print_result(arguments, json, text);
  if (result.progress.verdict.outcome == Outcome::Unsupported) return kUnavailable;
  if (result.interrupted) return kInterrupted;
  return result.reduced ? kDone : kFound;
}

}  // namespace fxr
