#pragma once

#include <deque>

#include "harness/verdict/runner.hpp"

namespace fxr {

/// Runs the jobs that `start` makes for 0 to `count` - 1, as many at once as `jobs` is wide. It
/// gives their ends to `settles` in that order, and cancels the rest once that returns true.
void run_in_order(auto& jobs, std::size_t count, const auto& start, const auto& settles) {
  std::deque<Ticket> running;
  for (std::size_t started = 0, judged = 0; judged < count; ++judged) {
    for (; started < count && running.size() < jobs.width(); ++started)
      running.push_back(start(started));
    const auto ended = jobs.wait({&running.front(), 1}).second;
    running.pop_front();
    if (settles(judged, ended)) break;
  }
  for (const Ticket ticket : running) jobs.cancel(ticket);
}

}  // namespace fxr
