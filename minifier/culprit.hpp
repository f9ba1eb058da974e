#pragma once

#include "harness/config/settings.hpp"
#include "harness/formats/loaded.hpp"
#include "minifier/pass.hpp"
#include "minifier/target.hpp"

/// Picks, from the graphs of an input, the one that fails.
namespace fxr {

struct Culprit {
  std::size_t entry = 0;
  State state;
  Filter filter{};
  bool flaky = false;  ///< it passed before it failed

  /// The exception that it gave its program, if it fails in another way alone.
  std::string program_raised{};

  /// If not, this is the most telling of the graphs that were tried.
  [[nodiscard]] bool found() const {
    return state.verdict.failed() && filter.accepts(state.verdict);
  }
};

struct Hunt {
  const Settings& settings;
  Runner& runner;
  bool to_reduce = false;      ///< record all values, and look harder before giving up
  bool guard_all = false;      ///< the program died of what could be damaged memory
  bool only_overruns = false;  ///< the program did not fail, so only a stray write counts
  fs::path lower_to{};         ///< where a torch-level graph's trial saves its ATen graphs
};

/// The program of `entry` as the settings want it.
Program configured(const Entry& entry, const Hunt& hunt);
/// Dynamo cannot trace its own form of a custom autograd.Function, so this inlines their forward
/// ops, with a warning. The ATen graphs hold the real backward.
Program traceable(Program program);

/// Tries suspects before the rest, ATen graphs before torch-level ones, and later before earlier.
/// Of the suspects, it prefers one that fails as it did in its program.
Culprit find_culprit(const Loaded& loaded, const Hunt& hunt);

}  // namespace fxr
