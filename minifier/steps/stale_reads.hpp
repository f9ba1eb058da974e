#pragma once

#include "harness/cudagraph/program.hpp"
#include "minifier/report/task.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {

/// Runs the input's command under `check`.
CheckedProgram check_input(const MinifyInput& input, Task& task);

/// Reduces the first stale read that `check` has found, on stand-in graphs. Returns false if there
/// is none.
bool minify_stale_read(const CheckedProgram& checked, Task& task);

/// Adds the program's findings and their remedies to the result.
void add_findings(const CheckReport& report, Result& result);

}  // namespace fxr
