#pragma once

#include "minifier/engine/script_judge.hpp"
#include "minifier/source/program.hpp"

/// What is done with a program once it has been diagnosed.
namespace fxr {

Result minify_source(ConfinedProgram& program);

/// Tries other scripts for the program's failure.
ScriptJudge judge_for(ConfinedProgram& program);

/// Diagnoses the repro that the task has saved, which is this program's. `is_generated` is as in
/// Task::explain.
void explain_script(ConfinedProgram& program, bool is_generated);

}  // namespace fxr
