#include "harness/verdict/signature.hpp"
#include "minifier/report/report.hpp"
#include "minifier/steps/program.hpp"
#include "minifier/steps/step.hpp"
#include "minifier/workaround/search.hpp"

namespace fxr {
namespace {

const FailedCall* call_behind(const Result& result, const Observed& real) {
  const auto found = std::ranges::find_if(real.failed_calls, [&](const FailedCall& call) {
    return same_failure(call.verdict, result.progress.verdict, Match::Cause) ||
           (result.subject == "source" && std::ranges::count(call.snapshots, result.snapshot) > 0);
  });
  return found == real.failed_calls.end() ? nullptr : &*found;
}

std::size_t calls_made(const Observed& real) {
  const auto all = read_activity(real.bundle);
  const auto found = std::ranges::find(all, real.run.process, &Activity::process);
  return found == all.end() ? 0 : found->calls;
}

Result reduce_another(const fs::path& script, const std::string& inside, const StepInput& in) {
  Installation& installation = in.task.installation;
  Task task({.folder = installation.workspace().new_folder("second")}, installation);
  Result result = task.finish(minify_program(
      {.command = {installation.python(), script}, .cwd = script.parent_path(), .is_replay = true},
      task));
  if (result.reduced) in.task.write_other(result, inside);
  return result;
}

}  // namespace

StepResult look_for_workaround(const StepInput& in) {
  const auto another = [&](const fs::path& script, const std::string& inside) {
    return reduce_another(script, inside, in);
  };
  return {plan::Noted{},
          find_workaround({in.best, in.real.run, in.real.snapshots, call_behind(in.best, in.real),
                           calls_made(in.real), in.facts.cuda_graphs, another},
                          in.task)};
}

}  // namespace fxr
