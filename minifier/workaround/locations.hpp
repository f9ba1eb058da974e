#pragma once

#include "harness/trial/program_run.hpp"
#include "minifier/report/result.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {

/// The user's own line among those that a result's ops come from, or else in the program's stack.
std::string line_to_blame(const Result& result, const ProgramRun& end);

/// Fills in `locations` from the result, its script, and the found.json of a survey of the program.
void add_locations(const Result& result, const std::string& script, const Json& found,
                   const ProgramRun& end, Locations& locations);

}  // namespace fxr
