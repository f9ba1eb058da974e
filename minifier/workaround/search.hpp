#pragma once

#include "harness/trial/program_run.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Looks for the least invasive change to the program's own source under which it passes and still
/// compiles. The folder holds the repro of `reduced` already. Gives what there is to add to that:
/// the change or what was tried, and the user's line.
Result find_workaround(const Result& reduced, const ProgramRun& end, bool cuda_graphs, Task& task);

}  // namespace fxr
