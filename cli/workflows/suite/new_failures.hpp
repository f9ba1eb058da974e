#pragma once

#include "cli/workflows/suite/suite.hpp"

namespace fxr {

/// Reduces one case of each group of new failures into `minified` in the suite's folder. The
/// groups share the `budget` setting, or 20 minutes.
void minify_new_failures(Summary& summary, const SuiteOptions& options, OutputFolder& folder,
                         Pool& pool);

}  // namespace fxr
