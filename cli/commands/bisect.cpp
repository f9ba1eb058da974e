#include "cli/commands/common.hpp"
#include "cli/workflows/bisect/conclusion.hpp"
#include "cli/workflows/bisect/report_line.hpp"

namespace fxr {

int bisect_command(const Arguments& arguments) {
  if (arguments.input.empty() == arguments.program.empty())
    throw InputError("bisect takes either an INPUT or, after --, a program");
  BisectOptions options = arguments.bisect;
  for (const auto& [key, value] : arguments.flags.values) {
    if (key == "python") options.pythons.push_back(value);
  }
  Workspace workspace;
  const BisectInput input(arguments.input, arguments.graph, arguments.program, arguments.flags,
                          workspace);
  const Bisection bisection = bisect(input, options, workspace);
  const auto report =
      bisection.start ? add_to_report(arguments.input, conclusion_of(bisection)) : std::nullopt;
  Json json = encode(bisection);
  json["report"] = report ? Json(*report) : Json();
  print_result(arguments, json,
               render_text(bisection) + (report ? "\nThis is now in " + report->string() : ""));
  if (bisection.start) return kDone;
  const bool any_ran = std::ranges::any_of(bisection.ladder, [](const Rung& rung) {
    return rung.mark != Mark::Untried && rung.mark != Mark::Unsupported;
  });
  return any_ran ? kFound : kUnavailable;
}

}  // namespace fxr
