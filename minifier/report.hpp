#pragma once

#include "minifier/result.hpp"

namespace fxr {

/// report.md: the failure, `script`, and the versions, ready to paste into a PyTorch issue.
std::string render_report(const Result& result, const std::string& script);

struct CaseLimits {
  double timeout;
  std::int64_t memory;
};

/// case.yaml: a case for the suite that expects this failure on this version of torch.
std::string render_case(const Result& result, const fs::path& folder, const CaseLimits& limits);

}  // namespace fxr
