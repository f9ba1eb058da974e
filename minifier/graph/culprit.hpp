#pragma once

#include "harness/config/settings.hpp"
#include "harness/formats/loaded.hpp"
#include "harness/verdict/target.hpp"
#include "minifier/explain/cures.hpp"
#include "minifier/graph/pass.hpp"

/// Picks, from the graphs of an input, the one that fails.
namespace fxr {

struct Culprit {
  std::size_t entry = 0;
  State state;
  Filter filter{};
  bool flaky = false;  ///< it passed before it failed

  /// The exception that it gave its program, if it fails in another way alone.
  std::string program_raised{};

  bool unlike_program = false;  ///< it fails, but not as its program did

  /// If not, this is the most telling of the graphs that were tried.
  [[nodiscard]] bool found() const {
    return state.verdict.failed() && !unlike_program && filter.accepts(state.verdict);
  }
};

/// Which failures of a graph are looked for, by the way that its program ended.
struct WantedFailure {
  bool guard_all = false;      ///< it died of what could be damaged memory
  bool only_overruns = false;  ///< it did not fail, so only a stray write counts
  /// Whether a graph's failure could be the program's. If this is not set, any could.
  std::function<bool(const Verdict&)> explains{};
  std::optional<Cure> cure{};  ///< of the program, which must cure its graph too
  /// If this is set, only the graphs that it chooses are tried.
  std::function<bool(const Entry&)> among{};
  bool steady = false;  ///< a graph that passes is not worth running again
};

struct CulpritQuery {
  const Settings& settings;
  GraphRunner& runner;
  bool to_reduce = false;  ///< record all values, and look harder before giving up
  WantedFailure wanted{};
  bool quiet = false;
  /// Starts each graph's trial beside its recording. The runner must share a trial that is asked
  /// for twice, as a journal does.
  bool overlap = false;
  fs::path lower_to{};  ///< where a torch-level graph's trial saves its ATen graphs
};

/// The graph of `entry` as the settings want it.
Runnable configured(const Entry& entry, const Settings& settings);
/// Dynamo cannot trace its own form of a custom autograd.Function, so this inlines their forward
/// ops, with a warning. The ATen graphs hold the real backward.
Runnable traceable(Runnable runnable);

/// Tries those that were seen to go wrong first, then suspects before the rest, ATen graphs before
/// torch-level ones, and later before earlier. Of the suspects, it prefers one that fails as it did
/// in its program.
Culprit find_culprit(const Loaded& loaded, const CulpritQuery& query);

}  // namespace fxr
