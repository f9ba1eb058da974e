#pragma once

#include "harness/trial/runner.hpp"

/// The first look at a program that came from a file.
namespace fxr {

struct Examined {
  Program program;  ///< with every input given a value, and ready to be tried again
  Recording recording;
  Verdict verdict;
};

/// Makes up the data that is missing and runs the graph in eager mode. The verdict is eager's.
Examined prepare(Program program, Runner& runner, std::int64_t seed, bool values);
/// Whether eager's verdict leaves anything to try.
bool can_try(const Examined& examined);
/// Replaces the verdict by that of a trial. To compare results, random ops are first cut out.
void try_prepared(Examined& examined, Runner& runner, const TrialOptions& options);

/// All three in turn.
Examined examine(Program program, Runner& runner, std::int64_t seed, bool values);

}  // namespace fxr
