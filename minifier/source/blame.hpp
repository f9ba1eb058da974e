#pragma once

#include "minifier/source/program.hpp"

namespace fxr {

/// A failure that does not need the compiler.
struct ProgramsError {
  std::string reason;  ///< a sentence that leads up to the verdict
  Verdict verdict;
};

/// Runs the program compiled and uncompiled. Gives its own error if it has one, and otherwise sets
/// its criteria. Throws Unavailable if the runs do not show whose failure it is.
std::optional<ProgramsError> find_own_error(ConfinedProgram& program);

}  // namespace fxr
