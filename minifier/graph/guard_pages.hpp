#pragma once

#include "harness/verdict/target.hpp"
#include "minifier/graph/pass.hpp"

/// Wrong values and aborts can be far from the overrun behind them. A guard page is not.
namespace fxr {

/// Whether trials of `runnable` can run under guard pages.
bool can_guard(const Runnable& runnable);

/// Tries `state`'s graph under guard pages, and takes them on if it then fails as `wanted`. A
/// kernel may read a little too far with no harm done, so a stray write is looked for first, and a
/// read only with `reads_too`.
bool try_guard_pages(State& state, bool reads_too,
                     const std::function<bool(const Verdict&)>& wanted, GraphRunner& runner);

/// A few ops around those that `state`'s failure blames, if they fail in the same way, or else all
/// of it. Any overrun behind the failure is among them, and they are far cheaper to try.
State near_the_blame(const State& state, const Filter& filter, GraphRunner& runner,
                     TensorStore& store);

/// What the report says about a result that needs them, whose input failed as `first`.
std::string guard_pages_note(const Failing<Runnable>& found, const Verdict& first);

}  // namespace fxr
