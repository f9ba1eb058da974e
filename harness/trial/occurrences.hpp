#pragma once

#include "harness/verdict/frames.hpp"

namespace fxr {

/// One place at which a program has a symptom, such as a graph break. The worker's symptoms/log.py
/// counts them.
struct Occurrence {
  std::string symptom;  ///< as --for names it
  std::string reason;   ///< its kind, in none of the user's words
  std::string message{};
  Frames stack{};           ///< of the code that was compiled
  Frames callers{};         ///< from which that was called
  std::size_t count = 0;    ///< how many compiles have had it
  double seconds = 0;       ///< of the processor, that those took
  bool falls_back = false;  ///< its function now runs uncompiled
  bool is_open = false;     ///< it may be noise
  std::string snapshot{};   ///< of the outermost call that it has shown itself in
  std::size_t call = 0;     ///< the number of that call

  // Of a recompile:
  std::string variable{};                  ///< the last name in what the guard reads
  std::optional<std::size_t> position{};   ///< of that among the arguments, if it is one
  std::optional<std::size_t> dimension{};  ///< whose size has changed
  bool is_number = false;

  /// Of a slow compile: the seconds that any graph may take, and those for each of its ops.
  std::pair<double, double> allowance{};
  bool under_inductor = false;

  /// The innermost line of the user's own, or else the innermost of all.
  [[nodiscard]] Frame place() const;
  /// The innermost line that is not torch's, or else the innermost of all.
  [[nodiscard]] const Frame& outside_torch() const;
};

void from_json(const Json& json, Occurrence& occurrence);

/// The costliest first. What several ranks have is given once.
std::vector<Occurrence> read_occurrences(const fs::path& bundle);

}  // namespace fxr
