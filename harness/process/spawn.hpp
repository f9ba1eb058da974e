#pragma once

#include "harness/process/process.hpp"

namespace fxr {

/// Starts `program` with the arguments, folder and streams of `launch`, and exactly `environment`.
/// The caller must wait for the child. This is the only user of Boost.Process, which is slow to
/// compile.
pid_t spawn(const fs::path& program, const Launch& launch,
            const std::vector<std::string>& environment, const ProcessMark& mark);

}  // namespace fxr
