#pragma once

#include <optional>

#include "harness/base/files.hpp"
#include "harness/cudagraph/findings.hpp"

namespace fxr {

/// One run of a graphed function in a user's program.
struct TracedCall {
  std::string function;  ///< the graph, and the weights that it ran with
  bool backward = false;
  std::int64_t generation = 0;
  std::vector<std::string> stack;  ///< the user's lines, outermost first
  std::size_t continued = 0;       ///< how many of them were still in the same call as last time
  bool after_mark = false;
  bool alone = false;  ///< trees are switched off, so it has its own pool and marks mean nothing

  [[nodiscard]] std::string site() const { return stack.empty() ? "?" : stack.back(); }
};

/// A use of an output after some later call. Calls are known by their positions.
struct TracedUse {
  std::size_t made = 0;
  std::size_t after = 0;  ///< the latest call so far
  std::optional<std::size_t> killed{};
  bool by_graph = false;
  std::string produced_at{};
  std::string kept{};
  std::string kept_at{};
  std::string read_at{};
  bool clonable = false;  ///< this torch can be told to clone it when its generation ends
};

/// What one process of a checked program did.
struct Trace {
  std::vector<TracedCall> calls;
  std::vector<TracedUse> uses;
  bool on_gpu = false;
};

Trace read_trace(const fs::path& path);

/// Adds the trace's stale reads to `report`, each with the remedies that the trace supports.
void judge_trace(const Trace& trace, CheckReport& report);

/// A scenario with the calls, the keeping and the read of one stale use, on stand-in graphs.
std::string scenario_for(const Trace& trace, const TracedUse& use);

}  // namespace fxr
