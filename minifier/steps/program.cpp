#include "minifier/steps/program.hpp"

#include <fmt/format.h>

#include "minifier/graph/reduce.hpp"
#include "minifier/steps/observe.hpp"

namespace fxr {
namespace {

struct Observed {
  Ending ending;
  Loaded loaded{.format = "bundle"};
};

Observed read_observed(const fs::path& bundle, Task& task) {
  Observed observed;
  // These kernels are the user's own, and have just run.
  observed.ending = read_bundle(bundle, {.store = task.installation.store(), .allow_code = true},
                                observed.loaded);
  return observed;
}

Observed observe(const CaptureOptions& options, Task& task) {
  const bool had_bundle = is_bundle(options.bundle);
  const Captured captured =
      capture_into(options, task.folder, task.installation.workspace(), [&] { task.begin(); });
  Observed observed =
      captured.took_place ? read_observed(options.bundle, task) : Observed{captured.ending};
  say(fmt::format("the program {}; {} captured", observed.ending.describe(),
                  plural(observed.loaded.entries.size(), "graph")));
  for (const auto& warning : observed.loaded.warnings) warn(warning);
  if (!captured.took_place && !had_bundle) remove_bundle(options.bundle);
  return observed;
}

}  // namespace

void minify_program(const MinifyInput& input, Task& task) {
  const Settings& settings = task.settings;
  Result& result = task.result;
  // A hit in the AOTAutograd cache would hide the ATen graphs.
  CaptureOptions capture{.command = input.command,
                         .bundle = task.folder.path() / "bundle",
                         .timeout = settings.timeout,
                         .env = {{"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"}},
                         .cwd = input.cwd};
  task.installation.start_worker({});
  const Observed observed =
      task.resumes() && is_capture_of(capture.bundle, input.command, settings.timeout)
          ? read_observed(capture.bundle, task)
          : observe(capture, task);
  const auto& entries = observed.loaded.entries;
  const auto suspect = std::ranges::find_if(entries, &Entry::suspect);
  const bool failed =
      observed.ending.failed() || suspect != entries.end() || !observed.loaded.lost_suspect.empty();
  const auto give_up = [&](std::string why) {
    if (!settings.keep_bundle && task.has_begun()) remove_bundle(capture.bundle);
    result = {.notes = {std::move(why)}};
  };
  if (entries.empty()) {
    give_up("The program gave torch.compile no graph that could be saved.");
    if (const auto& skipped = observed.loaded.warnings; !skipped.empty())
      result.standing.verdict = {.outcome = Outcome::Unsupported, .message = skipped.back()};
    return;
  }
  // Whether an overrun kills a process depends on its heap, which capturing cannot help changing.
  if (!failed && !one_of(settings.accuracy, {"on", "strict"})) {
    if (settings.guard_memory != "off")
      minify_graphs(observed.loaded, {.only_overruns = true}, task);
    if (!result.reduced)
      give_up("The program did not fail. To look for wrong results, pass --accuracy.");
    return;
  }
  const Suspicion suspicion{.guard_all =
                                one_of(observed.ending.signal, {"SIGSEGV", "SIGABRT", "SIGBUS"})};
  minify_graphs(observed.loaded, suspicion, task);
  if (!result.reduced && suspect != entries.end() && suspect->failing_call > 1) {
    capture.call = suspect->failing_call;
    say(fmt::format("it failed in call {} of a graph; running it again to save that call's inputs",
                    capture.call));
    if (const Observed again = observe(capture, task); !again.loaded.entries.empty())
      minify_graphs(again.loaded, suspicion, task);
  }
  if (!result.reduced && failed && result.standing.verdict.outcome != Outcome::Unsupported)
    result.notes.push_back(fmt::format("The program {}, but none of its graphs fails alone.",
                                       observed.ending.describe()));
  if (!failed && !result.reduced && !settings.keep_bundle) remove_bundle(capture.bundle);
}

}  // namespace fxr
