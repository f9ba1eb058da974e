#pragma once

#include <string>

namespace fxr {

/// What a process with FXREDUCE_RECORD asks for as it imports torch. It opens the record, and
/// prints where the worker's code is and the size limit. Returns the exit code.
int start_recording(const std::string& folder);

}  // namespace fxr
