#pragma once

#include "harness/trial/program_run.hpp"

/// A record is a bundle that processes fill by themselves, since FXREDUCE_RECORD names it.
namespace fxr {

/// Makes `folder` a record, unless it is one. Many processes may ask at once. Throws InputError if
/// it holds anything else, or belongs to another user.
void open_record(const fs::path& folder);

/// How the recorded host has ended, or what it is doing. One that has been stuck in the compiler
/// for `hang_seconds` has hung.
ProgramRun recorded_run(const fs::path& folder, double hang_seconds);

}  // namespace fxr
