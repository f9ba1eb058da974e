#include <iostream>
#include <limits>

#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"
#include "harness/cudagraph/program.hpp"
#include "harness/cudagraph/remedies.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {

namespace {

void print_checked(const Arguments& arguments, const CheckedProgram& checked) {
  const auto text = render_text(checked.report);
  Json json = encode(checked.report);
  json.update({{"program_failed", !checked.exit.ok()},
               {"checked", checked.report.checked_anything()},
               {"summary", text}});
  print_result(arguments, json, text);
}

/// Serves `fxreduce.check()`, whose process installs the hooks itself, until its input ends.
int judge_attached(const Arguments& arguments) {
  Workspace workspace;
  const auto traces = workspace.new_folder("check");
  std::cout << dump_json({{"scratch", workspace.path()}, {"traces", traces}}) << '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  print_checked(arguments, judge_traces(traces));
  return kDone;
}

}  // namespace

int check_command(const Arguments& arguments) {
  if (arguments.attach) return judge_attached(arguments);
  if (arguments.input.ends_with(".py"))
    throw InputError(
        arguments.input,
        "this is a program, not a scenario. To check it, run: fxreduce check -- python " +
            shell_quote(arguments.input));
  if (arguments.input.empty() == arguments.program.empty())
    throw InputError("check takes either a SCENARIO or, after --, a program");
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  std::optional<OutputFolder> folder;
  if (!arguments.output.empty()) {
    auto inputs = files_named(arguments.program, {});
    std::vector<std::string> names{"report.md"};
    if (arguments.program.empty()) inputs.emplace_back(arguments.input);
    if (!arguments.program.empty()) names.emplace_back("scenario.yaml");
    folder.emplace(arguments.output, names, inputs);
  }
  const CheckedProgram checked =
      arguments.program.empty()
          ? CheckedProgram{.report = check_scenario(
                               read_scenario(arguments.input, installation.store()), installation)}
          : check_program({.words = arguments.program, .limit = settings.timeout}, workspace);
  const auto text = render_text(checked.report);
  // A program that fails before anything is checked, as a mistyped one does, replaces nothing.
  const bool took_place = checked.exit.ok() || checked.report.checked_anything();
  if (folder && !took_place && folder->holds("report.md")) {
    warn(arguments.output + " still holds the report of an earlier run");
  } else if (folder) {
    folder->set_aside();
    folder->write("report.md", "## CUDA graph outputs\n\n" + markdown_block(text));
    if (!checked.scenario.empty()) folder->write("scenario.yaml", checked.scenario);
  }
  print_checked(arguments, checked);
  if (!arguments.program.empty() && checked.exit.ok() && !checked.report.checked_anything())
    return kUnavailable;
  return checked.report.findings.empty() && checked.exit.ok() ? kDone : kFound;
}

}  // namespace fxr
