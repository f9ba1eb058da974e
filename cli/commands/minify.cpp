#include "minifier/steps/minify.hpp"

#include "cli/commands/common.hpp"
#include "cli/workflows/triage/reports.hpp"
#include "cli/workflows/triage/triage.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "minifier/report/outcome.hpp"

namespace fxr {
namespace {

/// The interpreter that a command is, or that its `#!` line names. The run itself will show which
/// has compiled, so this only lets the right one start early.
fs::path likely_python(const std::string& command) {
  const auto is_python = [](const fs::path& path) {
    return path.filename().native().starts_with("python");
  };
  auto path = find_program(command);
  if (is_python(path) || path.empty()) return path;
  const auto start = read_head(path, 256);
  const fs::path named = start.starts_with("#!") ? trim(first_line(start).substr(2)) : "";
  return is_python(named) ? named : "";
}

int minify_all(const Arguments& arguments, Installation& installation) {
  const Triage found = triage({.input = {.file = arguments.input,
                                         .command = arguments.program,
                                         .verbose = arguments.verbose,
                                         .takes_all = true},
                               .folder = arguments.output,
                               .flags = arguments.flags,
                               .resume = arguments.resume,
                               .sharding = sharding_of(arguments.shards),
                               .merged = {arguments.merged.begin(), arguments.merged.end()}},
                              installation);
  const auto text = render_text(found, arguments.output);
  Json json = encode(found);
  json["summary"] = text;
  print_result(arguments, json, text);
  return found.exit_code();
}

}  // namespace

int minify_command(const Arguments& arguments) {
  if (arguments.input.empty() == arguments.program.empty() && arguments.merged.empty())
    throw InputError(
        "minify takes either an INPUT or, after --, a program, as in: fxreduce minify -o out -- "
        "python app.py");
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  if (!arguments.program.empty()) installation.follow_python(likely_python(arguments.program[0]));
  if (arguments.all) return minify_all(arguments, installation);
  const Result result = minify(
      {.file = arguments.input,
       .graph = arguments.graph,
       .command = arguments.program,
       .already_raised = arguments.already_raised,
       .symptom = arguments.symptom,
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
