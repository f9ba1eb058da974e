#pragma once

#include "harness/verdict/runner.hpp"

namespace fxr {

/// What becomes of an item when one of its trials has ended.
struct AfterTrial {
  std::optional<Ticket> another{};  ///< it needs this further trial
  bool may_settle = false;  ///< nothing after it is worth starting until it has had its turn
};

/// Items that are numbered from 0, and how each is tried.
struct Items {
  std::size_t count = 0;
  /// Starts its first trial. Nothing leaves the item out.
  std::function<std::optional<Ticket>(std::size_t)> start;
  /// Is given its last verdict, in the order of the items. Returns whether that ends the search.
  std::function<bool(std::size_t, const Verdict&)> settles;
  /// Is given each verdict as soon as it comes.
  std::function<AfterTrial(std::size_t, const Verdict&)> after_trial =
      [](std::size_t, const Verdict&) { return AfterTrial{}; };
};

/// Tries items ahead of their turn, as many at once as `trials` is wide, but judges them in order,
/// so the width does not change the answer. Returns the one that settles it, and cancels the rest.
std::optional<std::size_t> run_in_order(Trials& trials, const Items& items);

}  // namespace fxr
