#include <fmt/format.h>

#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "minifier/steps/real_run.hpp"

namespace fxr {

int capture_command(const Arguments& arguments) {
  if (arguments.program.empty())
    throw InputError(
        "capture needs a program after --, as in: fxreduce capture -o out -- python app.py");
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  const OutputFolder folder(arguments.output, {});
  const Captured captured = capture_into(
      {.command = {arguments.program}, .bundle = arguments.output, .timeout = settings.timeout},
      folder, workspace, [] {});
  const auto& [ending, end] = captured;
  TensorStore store(workspace.new_folder("store"));
  Loaded loaded;
  if (took_place(captured)) {
    read_bundle(arguments.output, {.store = store}, loaded);
  } else if (has_graphs(arguments.output)) {
    loaded.warn(arguments.output + " still holds the bundle of an earlier run");
  }
  if (const auto unseen = why_unseen(end); loaded.entries.empty() && !unseen.empty())
    loaded.warn("no Python was seen to compile anything. " + unseen);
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
