#pragma once

#include "minifier/source/program.hpp"

namespace fxr {

/// For a program whose failure is the compiler's: finds the stage at fault and the cure, and lifts
/// a slow start away.
void find_stage_and_cure(ConfinedProgram& program);

/// Starts, on spare cores, the runs which that will probably ask for. `uncompiled` is how the
/// program has ended without the compiler.
void start_diagnosis(ConfinedProgram& program, const Verdict& uncompiled);

}  // namespace fxr
