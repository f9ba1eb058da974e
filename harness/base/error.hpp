#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace fxr {

/// The exit codes of the command-line contract.
enum ExitCode : int {
  kDone = 0,
  kFound = 1,
  kBadInput = 2,
  kUnavailable = 125,
  kInterrupted = 130,
};

/// A failure that ends the command with a message and an exit code.
struct Error : std::runtime_error {
  Error(ExitCode status, const std::string& message) : std::runtime_error(message), code(status) {}
  ExitCode code;
};

/// Bad usage, or a file that cannot be used.
struct InputError : Error {
  explicit InputError(const std::string& cause) : Error(kBadInput, cause) {}
  InputError(const std::string& file, const std::string& cause) : InputError(file + ": " + cause) {}
  InputError(const std::string& file, std::size_t line, const std::string& cause)
      : InputError(file + ":" + std::to_string(line), cause) {}
};

/// A fault in some input, thrown by code that does not know the file. Readers add the place.
struct Malformed : InputError {
  explicit Malformed(const std::string& cause) : InputError(cause) {}
};

/// What a suite can insist on with --require.
enum class Need : std::uint8_t { Other, Gpu, VectorIsa };

/// This machine lacks something: an interpreter, torch, a compiler, disk space.
struct Unavailable : Error {
  explicit Unavailable(const std::string& cause, Need lacking = Need::Other)
      : Error(kUnavailable, cause), need(lacking) {}
  Need need;
};

struct Interrupted : Error {
  Interrupted() : Error(kInterrupted, "interrupted") {}
};

}  // namespace fxr
