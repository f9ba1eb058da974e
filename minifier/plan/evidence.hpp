#pragma once

#include "harness/verdict/verdict.hpp"

/// Decides whose failure a program has, from how its runs ended. It runs nothing.
///
/// Two rules hold. Only the real run says how the program fails, so a confined run that ends in
/// another way shows nothing. And an uncompiled run that gets past the failing call has passed.
namespace fxr::plan {

/// How a confined run ended, and how far it had got.
struct ConfinedEnd {
  Verdict verdict{};
  std::size_t calls = 0;  ///< of compiled functions, that had begun
  bool in_call = false;   ///< the last of them had not returned
};

struct Evidence {
  Verdict real;
  ConfinedEnd compiled;
  ConfinedEnd uncompiled;
  std::optional<Frame> traced{};  ///< the line at which Dynamo stopped, if it did
  bool passed_line = false;  ///< uncompiled, it went on from the user's line that fails compiled
  /// How the confined program differs from the real one, if that is known.
  std::string difference{};
};

struct Blame {
  enum class On : std::uint8_t {
    Compiler,
    CompilerAndEager,  ///< the uncompiled program has another error at the same place
    Program,
    Unknown,
  };

  On on = On::Unknown;
  std::string why{};  ///< of Unknown
};

/// Whether the uncompiled run went on after the call that fails, or began the next one.
bool got_past(const ConfinedEnd& uncompiled, const ConfinedEnd& compiled);

Blame weigh(const Evidence& evidence);

}  // namespace fxr::plan
