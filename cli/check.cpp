#include <fmt/format.h>

#include "cli/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/markup.hpp"
#include "harness/cudagraph/program.hpp"
#include "harness/cudagraph/remedies.hpp"

namespace fxr {

int check_command(const Arguments& arguments) {
  if (arguments.input.empty() == arguments.program.empty())
    throw InputError("check takes either a SCENARIO or, after --, a program");
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  Pool pool(workspace);
  Lab lab(settings, pool);
  const CheckedProgram checked =
      arguments.program.empty()
          ? CheckedProgram{.report =
                               check_scenario(parse_scenario(read_file(arguments.input),
                                                             arguments.input, workspace.store()),
                                              lab)}
          : check_program({.command = arguments.program, .bundle = {}, .timeout = settings.timeout},
                          workspace);
  const auto text = render_text(checked.report);
  if (!arguments.output.empty()) {
    const fs::path folder = arguments.output;
    make_directory(folder);
    write_file(folder / "report.md", "## CUDA graph outputs\n\n" + markdown_block(text));
    if (!checked.scenario.empty()) write_file(folder / "scenario.yaml", checked.scenario);
  }
  Json json = encode(checked.report);
  json["program_failed"] = !checked.exit.ok();
  print_result(arguments, json, text);
  return checked.report.findings.empty() && checked.exit.ok() ? kDone : kFound;
}

}  // namespace fxr
