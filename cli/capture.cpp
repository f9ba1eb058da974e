#include "harness/trial/capture.hpp"

#include <fmt/format.h>

#include "cli/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {

int capture_command(const Arguments& arguments) {
  if (arguments.program.empty())
    throw InputError(
        "capture needs a program after --, as in: fxreduce capture -o out -- python app.py");
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  const Ending ending =
      Capture(
          {.command = arguments.program, .bundle = arguments.output, .timeout = settings.timeout},
          workspace)
          .wait();
  Loaded loaded;
  read_bundle(arguments.output, {.store = workspace.store()}, loaded);
  print_warnings(loaded);
  print_result(arguments,
               {{"bundle", arguments.output},
                {"graphs", loaded.entries.size()},
                {"exit_code", ending.exit_code},
                {"signal", ending.signal.empty() ? Json() : Json(ending.signal)},
                {"timed_out", ending.timed_out},
                {"warnings", loaded.warnings}},
               fmt::format("the program {}; {} saved in {}", ending.describe(),
                           plural(loaded.entries.size(), "graph"), arguments.output));
  return kDone;
}

}  // namespace fxr
