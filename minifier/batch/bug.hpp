#pragma once

#include "minifier/report/result.hpp"

/// When two failures are one bug. Nothing here runs anything.
namespace fxr {

/// What a batch keeps of a failure that it has reduced.
struct Bug {
  std::string folder;
  Verdict failure{};  ///< as the real run had it
  std::string summary{};
  std::string signature{};  ///< of the repro
  std::string form{};       ///< a digest of the repro, but for its numbers
  std::string stage{};
  std::optional<Part> part{};
  bool needs_vector_kernels = false;
  std::string users_line{};
  std::string workaround{};  ///< what its patch does; empty if it has none
  std::size_t lines = 0;
  bool verified = false;
  bool is_public = false;
};

Bug bug_of(const Result& result, const Verdict& failure, const std::string& folder);
Json encode(const Bug& bug);
Bug decode_bug(const Json& json);

/// Failures of one kind are likely to be one bug, so one of them is reduced before the others.
std::string kind_of(const Verdict& failure);

/// Whether it is worth confirming `failure` against `bug`. An error from inside the compiler must
/// have the same words and place. Any other failure looks like many, so the bug must have a part.
bool may_be(const Verdict& failure, const Bug& bug);

/// A change to the compiler, and whether a failure of the bug passes with it.
struct Witness {
  Cure cure;
  bool passes = true;
};

/// A failure is confirmed if it agrees with each of these.
std::vector<Witness> witnesses_of(const Bug& bug);

/// For two that have each been reduced.
bool is_same_bug(const Bug& a, const Bug& b);

}  // namespace fxr
