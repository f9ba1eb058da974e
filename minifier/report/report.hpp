#pragma once

#include "minifier/report/result.hpp"

namespace fxr {

/// report.md: PyTorch's form for a `torch.compile` bug, filled in, with none of the user's paths.
std::string render_report(const Result& result, const Repro& repro);

}  // namespace fxr
