#pragma once

#include "harness/trial/program_run.hpp"
#include "minifier/source/tree.hpp"

/// From a command to one file that does the same from anywhere.
namespace fxr {

/// The variables by which torchrun and MPI's launchers say how many ranks there are.
inline constexpr std::array kWorldSizes{"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"};

/// What an interpreter was asked to run.
struct Invocation {
  fs::path file{};     ///< a script, or the file of a module of the user's own
  std::string code{};  ///< or else the code itself
  std::string package{};
  std::vector<std::string> roots{};  ///< where its own modules are, in the order of sys.path
  std::vector<std::string> argv{};   ///< as the program sees them
};

/// Throws Unavailable, with the cause, if the program cannot be run again here and alone.
void require_rerun(const ProgramRun& end);
/// Throws Unavailable if it was not started as a script or a module.
Invocation invocation_of(const ProgramRun& end);

/// The variables that steer torch. The starting program sets them, so none may be inherited.
Environment public_variables(const ProgramRun& end);
/// The other variables that its launcher has set. Any of them may be a secret.
Environment private_variables(const ProgramRun& end);

/// Whether torch, or a library under it, reads this variable as it is imported.
bool steers_torch(std::string_view variable);

/// Statements that give a program its folder, arguments and variables.
std::string setting_up(const Invocation& invocation, const ProgramRun& end);

/// A program that sets up the same folder, arguments and variables, and then runs the user's file
/// where it is.
std::string running_text(const Invocation& invocation, const ProgramRun& end);

/// The program, after statements that give it its folder, arguments and variables. Each of those
/// goes in the search unless the failure needs it.
std::string starting_text(const Invocation& invocation, const ProgramRun& end, Parser& parser);

}  // namespace fxr
