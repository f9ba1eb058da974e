#pragma once

#include "harness/base/repro.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {

/// The first error that NVIDIA's compute-sanitizer reports for a repro of a CUDA memory fault.
/// Empty for another failure, or where it is not installed. The repro runs unconfined, so it must
/// be one that fxreduce has generated.
std::string ask_sanitizer(const Repro& repro, const Verdict& verdict, Installation& installation);

}  // namespace fxr
