#pragma once

#include "cli/workflows/suite/run_case.hpp"

/// Telling whether a stored result is still that of its case.
namespace fxr {

/// The case file, its config, and the files that it runs or imports.
std::vector<fs::path> files_of_case(const Listed& listed, const CaseOptions& options);

/// Changes whenever one of those does, or a setting that could change the result.
std::string fingerprint_of(const Listed& listed, const CaseOptions& options);

}  // namespace fxr
