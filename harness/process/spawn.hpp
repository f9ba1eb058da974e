#pragma once

#include "harness/process/process.hpp"

namespace fxr {

/// Starts a child that carries `mark`, or throws Unavailable. The caller must wait for it. This is
/// the only user of Boost.Process, which is slow to compile.
pid_t spawn(Launch launch, const ProcessMark& mark, const Workspace& workspace);

}  // namespace fxr
