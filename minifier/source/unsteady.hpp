#pragma once

#include "minifier/source/program.hpp"

/// Checks that a program can fail with no bug in the compiler, though it has passed uncompiled.
/// Each function gives the reason as a sentence, or "" if that is not so. `surveys` are its own.
namespace fxr {

/// How many seeds a failure that comes by chance is tried with.
inline constexpr int kMostSeeds = 8;

std::string times_the_compiler(ConfinedProgram& program, const Surveys& surveys);
/// That, or it rests on chance, or on compiled code drawing the same random numbers as eager.
std::string why_check_is_unsteady(ConfinedProgram& program, const Surveys& surveys);

}  // namespace fxr
