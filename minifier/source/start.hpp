#pragma once

#include "harness/trial/program_end.hpp"
#include "minifier/source/tree.hpp"

/// From a command to one file that does the same from anywhere.
namespace fxr {

/// What an interpreter was asked to run.
struct Invocation {
  fs::path file{};     ///< a script, or the file of a module of the user's own
  std::string code{};  ///< or else the code itself
  std::string package{};
  fs::path root{};                  ///< where its own modules are
  std::vector<std::string> argv{};  ///< as the program sees them
};

/// Throws Unavailable, with the cause, if that cannot be run again as one program.
Invocation invocation_of(const ProgramEnd& end);

/// The variables that the starting program sets by itself, so that none may be inherited.
Environment variables_of(const ProgramEnd& end);

/// A program that sets up the same folder, arguments and variables, and then runs the user's file
/// where it is.
std::string running_text(const Invocation& invocation, const ProgramEnd& end);

/// The program, after statements that give it its folder, arguments and variables. Each of those
/// goes in the search unless the failure needs it.
std::string starting_text(const Invocation& invocation, const ProgramEnd& end, Parser& parser);

}  // namespace fxr
