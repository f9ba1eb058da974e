#pragma once

#include <cstddef>
#include <functional>

/// Lets several flows of blocking code, such as the cases of a suite, share one pool. Each has a
/// thread, but only one runs at a time, and it gives way only where it would block. So nothing
/// else needs a lock.
namespace fxr {

/// Runs `flow` in `count` threads and waits for them all. The first exception ends the others at
/// their next wait, and is then thrown here.
void run_cooperatively(std::size_t count, const std::function<void()>& flow);

/// Calls `block`, which must touch nothing shared. Then throws Interrupted if it is time to stop.
void let_others_run(const std::function<void()>& block);

/// The same, for a loop that polls.
void pause_briefly();

}  // namespace fxr
