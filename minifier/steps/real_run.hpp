#pragma once

#include "harness/trial/capture.hpp"
#include "harness/trial/failed_calls.hpp"
#include "harness/trial/failed_tests.hpp"
#include "harness/trial/occurrences.hpp"
#include "minifier/report/task.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

/// One run of a program, and the graphs and calls that it gave the compiler.
struct Observed {
  ProgramRun run;
  fs::path bundle;
  Loaded graphs{.format = "bundle"};
  Snapshots snapshots{};
  std::vector<FailedCall> failed_calls{};
  std::vector<FailedTest> tests{};
  std::vector<Occurrence> occurrences{};
};

/// Whether the input is a bundle with a failure or a symptom, or a record, so that there is more to
/// do with it than to try its graphs. Warns if its snapshots are a stranger's, and may not be run.
bool holds_a_run(const MinifyInput& input, const Settings& settings);

/// Makes the program's one real run. It is taken from the input if that is a bundle, and with
/// --resume from the task's folder.
Observed make_real_run(const MinifyInput& input, Task& task);

/// Runs the program confined, with `call` and `tolerance` as in CaptureOptions. Throws Unavailable
/// unless it ends as the `real` run did.
Observed observe_again(const MinifyInput& input, const ProgramRun& real, std::int64_t call,
                       std::optional<double> tolerance, Task& task);

/// A confined run of the input's command, whose output is not shown.
Command confined_command(const MinifyInput& input, const Confiner& confiner, Task& task);

/// Runs the program, and saves its graphs in `options.bundle`. What is there stays until the run
/// has taken place; `make_way` is called just before it goes.
Captured capture_into(CaptureOptions options, const OutputFolder& folder, Workspace& workspace,
                      const std::function<void()>& make_way);

/// False if the program failed before it gave the compiler anything, as a mistyped one does.
bool took_place(const Captured& captured);

}  // namespace fxr
