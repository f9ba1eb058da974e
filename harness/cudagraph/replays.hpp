#pragma once

#include "harness/base/files.hpp"
#include "harness/cudagraph/findings.hpp"

namespace fxr {

/// Judges the graphs that one process made by hand, from its log of captures, replays and uses of
/// their results. Returns whether any was replayed.
bool judge_replays(const fs::path& log, CheckReport& report);

}  // namespace fxr
