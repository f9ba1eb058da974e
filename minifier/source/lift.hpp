#pragma once

#include "minifier/engine/subject.hpp"
#include "minifier/source/jobs.hpp"

/// Lifting writes a program anew from the state that it has just before it fails. The new one holds
/// the library code that ran, and repeats none of the work up to there.
namespace fxr {

/// One run of a program uncompiled and one compiled, each watched.
struct Surveys {
  ProgramJobs::Finished uncompiled;
  ProgramJobs::Finished compiled;
};

/// `compiling` says how the compiled run is made. `meanwhile` is told how the other one has ended.
/// If that one goes on for long after the compiled one has failed, it is stopped as a timeout.
Surveys survey(
    const Source& source, SourceRequest compiling, ProgramJobs& jobs, double timeout,
    const std::function<void(const Verdict&)>& meanwhile = [](auto&&) {});

/// The lifted programs: those that need only torch first, and among them the shortest. `minimal`
/// is as in SourceRequest.
Proposals<Source> propose_lifted(const Source& source, const Surveys& surveys, bool minimal,
                                 ProgramJobs& jobs, double timeout);

}  // namespace fxr
