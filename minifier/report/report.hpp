#pragma once

#include "minifier/report/result.hpp"

namespace fxr {

/// report.md: the failure, its repro, and the versions, ready to paste into a PyTorch issue.
std::string render_report(const Result& result, const Repro& repro);

/// For a terminal.
std::string render_outcome(const Result& result, const fs::path& folder);

}  // namespace fxr
