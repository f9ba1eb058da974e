#pragma once

#include "harness/trial/failed_calls.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// A failure that has been reduced, and the run that it comes from.
struct WorkaroundInput {
  const Result& reduced;  ///< whose repro the task's folder holds
  const ProgramRun& run;
  const Snapshots& snapshots;
  const FailedCall* call = nullptr;  ///< that the repro is of, unless it has raised nothing
  std::size_t calls_made = 0;        ///< of compiled code, by the end of the run; 0: not known
  bool cuda_graphs = false;
  /// Reduces the failure of a script that makes a saved call again, and saves that in `folder`.
  std::function<Result(const fs::path& script, const std::string& folder)> reduce_another{};
};

/// Looks for the cheapest change to the user's own source that gets round the bug, changes no
/// result, and still compiles. Gives what there is to add to the result: the change or what was
/// tried, the user's line, and any second bug that the change has brought out.
Result find_workaround(const WorkaroundInput& input, Task& task);

}  // namespace fxr
