#pragma once

#include "minifier/graph/culprit.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Finds the graph of `loaded` that fails, reduces it, and verifies and explains the result. If
/// nothing fails, the result's verdict says why, and no repro is written.
Result minify_graphs(const Loaded& loaded, const WantedFailure& wanted, Task& task);

/// Makes the first trials that minify_graphs() would, so that their verdicts are in the journal.
void try_graphs_ahead(const Loaded& loaded, const WantedFailure& wanted, Task& task);

}  // namespace fxr
