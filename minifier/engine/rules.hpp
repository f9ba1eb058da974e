#pragma once

#include <cmath>

#include "harness/base/progress.hpp"
#include "harness/base/repro.hpp"
#include "harness/verdict/runner.hpp"
#include "harness/verdict/target.hpp"
#include "minifier/engine/flakiness.hpp"
#include "minifier/engine/journal_file.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// What the user asked of a reduction, whatever its subject.
struct Rules {
  JournalFile& journal;
  Runner<Repro>* judge = nullptr;  ///< the test command, which then decides what fails
  Filter filter{};
  double time_limit = 0;  ///< of a trial
  double hang_limit = 0;  ///< of a trial, where the failure is a hang
  std::optional<double> budget{};
  Stopwatch clock{};        ///< since the command began
  double search_began = 0;  ///< by that clock. The program's own run is no part of the budget.
  bool reduce = true;
  bool simplify = true;
  /// From this many seconds of a search on, a repro is verified before it is the last.
  double verifies_early_after = 0;

  [[nodiscard]] double seconds_left() const {
    return budget.value_or(INFINITY) - (clock.seconds() - search_began);
  }
  [[nodiscard]] bool out_of_time() const { return seconds_left() < 0; }
  /// The time limit for candidates that stem from a failure like this.
  [[nodiscard]] double candidate_limit(const Verdict& start) const;
};

/// How far a reduction has come.
struct Progress {
  Verdict verdict{};
  Size before{};
  Size after{};
  bool verified = false;
  bool by_test = false;  ///< the user's --test command judges, and fxreduce runs no repro
  std::optional<double> seconds_to_verified{};  ///< until a repro this small was verified
  double seconds_making_safe = 0;  ///< spent on finding and replacing what is the user's own
  bool complete = false;           ///< false while the search runs, or if it was cut short
  PrivateParts kept{};             ///< what the repro shows of the user's
  bool is_public = true;           ///< it may be posted: each of those has been found to be needed
  std::vector<std::string> variants{};
  std::optional<Rate> rate{};
  std::string doing = "running the input";
};

/// One line for a person who is waiting.
std::string status_line(const Progress& progress, const Rules& rules);

}  // namespace fxr
