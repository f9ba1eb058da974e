#pragma once

#include "cli/workflows/suite/results.hpp"
#include "harness/case/case.hpp"
#include "harness/config/merge.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {

struct CaseOptions {
  Flags flags;
  std::string python;
  std::vector<std::string> required;  ///< `gpu`, `vector-isa`: lacking these is a failure
};

/// Throws Unavailable for a need that this machine does not meet.
void check_needs(const Case& subject, const std::string& torch, Installation& installation);

/// The settings of a case: its own, under those of the command line, on the given Python.
Settings case_settings(const Case& subject, const CaseOptions& options);

/// Runs one case, again if need be, and judges it against what is expected. Whatever is wrong with
/// the case becomes its status; only an interruption is thrown.
std::pair<CaseResult, Json> run_case(const Listed& listed, const CaseOptions& options, Pool& pool);

}  // namespace fxr
