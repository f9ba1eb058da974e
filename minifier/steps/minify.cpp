#include "minifier/steps/minify.hpp"

#include <fmt/format.h>

#include "harness/formats/read.hpp"
#include "minifier/calls/reduce.hpp"
#include "minifier/calls/subject.hpp"
#include "minifier/graph/reduce.hpp"
#include "minifier/steps/program.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

Result minify_pasted(const MinifyInput& pasted, const std::string& program, Task& task) {
  const fs::path file = pasted.file;
  // A script runs where it is, with its modules. Code from a report gets a folder of its own.
  MinifyInput input{.command = {task.installation.python(), file},
                    .symptom = pasted.symptom,
                    .verbose = pasted.verbose};
  if (!is_file(file) || read_file(file) != program) {
    input.cwd = task.installation.workspace().new_folder("pasted");
    input.command[1] = "pasted.py";
    write_file(input.cwd / input.command[1], program);
  }
  return minify_program(input, task);
}

/// A file leaves nothing to plan.
Result with_its_step(Result result, const MinifyInput& input) {
  result.steps = {{result.subject, "that is what the file holds",
                   result.reduced ? "reduced" : "not reproduced"}};
  if (input.verbose) say("step: " + result.subject + ": " + result.steps[0].outcome);
  return result;
}

Result minify_file(const MinifyInput& input, Task& task) {
  TensorStore& store = task.installation.store();
  if (is_scenario_file(input.file))
    return with_its_step(minify_scenario(read_scenario(input.file, store), task), input);
  if (input.graph == 0 && holds_a_run(input, task.settings)) return minify_program(input, task);
  Loaded loaded;
  try {
    loaded = read_input(input.file, {.store = store,
                                     .save_dir = task.settings.save_dir,
                                     .allow_code = task.settings.allow_code});
  } catch (const IsAProgram& found) {
    if (!task.settings.allow_code) throw;
    return minify_pasted(input, found.program, task);
  }
  if (!input.symptom.empty())
    throw InputError(input.file, "--for needs a record, a bundle or, after --, a command");
  keep_only_graph(input.graph, input.file, loaded);
  for (const auto& warning : loaded.warnings) warn(warning);
  return with_its_step(minify_graphs(loaded, {}, task), input);
}

Result minify_input(const MinifyInput& input, Task& task) {
  if (input.command.empty()) return minify_file(input, task);
  Result stale_read = input.check ? minify_first_stale_read(input, task) : Result{};
  return stale_read.reduced ? stale_read : minify_program(input, task);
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
    return task.finish(minify_input(input, task));
  } catch (const Interrupted&) {
    if (const Result best = task.finish(task.best_so_far()); best.reduced)
      say(fmt::format(
          "the best result so far is in {}{}", (options.folder / best.place()).native(),
          best.progress.is_public ? "" : ". It is not yet safe to post; --resume goes on from it"));
    throw;
  }
}

}  // namespace fxr
