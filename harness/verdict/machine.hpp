#pragma once

#include "harness/verdict/finished_job.hpp"

namespace fxr {

/// Whether a C++ compiler's output says that it was killed, or ran out of memory.
bool says_compiler_was_killed(std::string_view message);

/// What is wrong with this machine, if that is why the exception was raised. Otherwise "".
std::string machine_fault(const JobResult& result);

}  // namespace fxr
