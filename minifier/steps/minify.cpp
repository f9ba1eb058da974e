#include "minifier/steps/minify.hpp"

#include "harness/cudagraph/program.hpp"
#include "harness/formats/read.hpp"
#include "minifier/calls/reduce.hpp"
#include "minifier/calls/subject.hpp"
#include "minifier/graph/reduce.hpp"
#include "minifier/steps/program.hpp"
#include "minifier/steps/stale_reads.hpp"

namespace fxr {
namespace {

void minify_pasted(const fs::path& file, const std::string& program, Task& task) {
  // A script runs where it is, with its modules. Code from a report gets a folder of its own.
  MinifyInput input{.command = {task.installation.python(), file}};
  if (!is_file(file) || read_file(file) != program) {
    input.cwd = task.installation.workspace().new_folder("pasted");
    input.command[1] = "pasted.py";
    write_file(input.cwd / input.command[1], program);
  }
  minify_program(input, task);
}

void minify_file(const MinifyInput& input, Task& task) {
  TensorStore& store = task.installation.store();
  if (is_scenario_file(input.file)) return minify_scenario(read_scenario(input.file, store), task);
  Loaded loaded;
  try {
    loaded = read_input(input.file, {.store = store,
                                     .save_dir = task.settings.save_dir,
                                     .allow_code = task.settings.allow_code});
  } catch (const IsAProgram& found) {
    if (!task.settings.allow_code) throw;
    return minify_pasted(input.file, found.program, task);
  }
  keep_only_graph(input.graph, input.file, loaded);
  for (const auto& warning : loaded.warnings) warn(warning);
  minify_graphs(loaded, {}, task);
}

}  // namespace

Result minify(const MinifyInput& input, const MinifyOptions& options, Installation& installation) {
  TaskOptions asked{.folder = options.folder,
                    .inputs = files_named(input.command, input.cwd),
                    .resume = options.resume,
                    .test_command = options.test_command};
  if (!input.file.empty()) asked.inputs.emplace_back(input.file);
  asked.names = {input.check || is_scenario_file(input.file) ? kScenarioName : "aten/repro.py"};
  Task task(std::move(asked), installation);
  try {
    if (input.command.empty()) {
      minify_file(input, task);
    } else if (!input.check || !minify_stale_read(check_input(input, task), task)) {
      minify_program(input, task);
    }
  } catch (const Interrupted&) {
    if (task.finish().reduced) say("the best result so far is in " + options.folder.string());
    throw;
  }
  return task.finish();
}

}  // namespace fxr
