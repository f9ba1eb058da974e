#pragma once

#include "minifier/report/result.hpp"
#include "minifier/source/replay.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {

/// The user's own line among those that a result's ops come from, or else the one that it has.
std::string line_to_blame(const Result& result, const fs::path& cwd);

/// What tells where a program meets its bug.
struct Clues {
  const Result& result;
  const Tree& repro;
  Json survey;  ///< the found.json of one under Dynamo
  const ProgramRun& run;
  const Snapshot* call;
  const SourceTree& tree;
};

void add_locations(const Clues& clues, Locations& locations);

/// The file that the run was started with, and the folders of its own modules. Each may be empty.
fs::path script_of(const ProgramRun& run);
std::vector<std::string> roots_of(const ProgramRun& run);

}  // namespace fxr
