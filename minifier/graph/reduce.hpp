#pragma once

#include "minifier/graph/culprit.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Finds the graph of `loaded` that fails, reduces it, and verifies and explains the result. If
/// nothing fails, the result's verdict says why, and no repro is written.
void minify_graphs(const Loaded& loaded, const Suspicion& suspicion, Task& task);

}  // namespace fxr
