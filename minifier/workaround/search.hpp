#pragma once

#include "harness/trial/program_end.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Looks for the least invasive change to the program's own source under which it passes and still
/// compiles. The task's repro is saved already. Its result gets the change, or what was tried.
void find_workaround(const ProgramEnd& end, bool cuda_graphs, Task& task);

}  // namespace fxr
