#pragma once

#include <set>

#include "harness/base/json.hpp"
#include "harness/formats/loaded.hpp"

/// A bundle is the folder that `capture` fills: docs/formats.md describes it.
namespace fxr {

/// How the captured program ended.
struct CommandExit {
  int exit_code = 0;
  std::string signal{};
  bool timed_out = false;
  double limit = 0;  ///< the time that a step was given; 0 if the user set none
  Json program{};    ///< how the program itself failed

  [[nodiscard]] bool failed() const { return exit_code != 0 || !signal.empty() || timed_out; }
  [[nodiscard]] std::string describe() const;
};

/// What a process of the captured program is doing, or was doing when it died.
struct Activity {
  std::string process;
  std::vector<std::string> open;    ///< ids of the graphs being compiled or run, outermost first
  std::vector<std::string> raised;  ///< ids of the graphs that an exception came out of
  std::int64_t call = 0;            ///< which call of the latest graph to run this is
  std::int64_t events = 0;          ///< grows with every step, so a stall shows
  std::int64_t compared = 0;        ///< calls that have agreed with eager
  double gap = 0;                   ///< the largest difference in any of those
  bool compiling = false;           ///< Dynamo is at work
  bool in_call = false;             ///< of compiled code, and not in a backward pass
  std::size_t calls = 0;            ///< outermost calls of compiled code, so far
  std::string snapshot{};           ///< of the graph that is open
  std::int64_t time = 0;            ///< of the last event, in seconds since 1970

  [[nodiscard]] bool is_busy() const { return compiling || !open.empty(); }
};

bool is_bundle(const fs::path& folder);
/// Whether `folder` is a bundle, and the file `name` in it is one of its own.
bool is_in_bundle(const fs::path& folder, const fs::path& name);
/// Throws InputError if `folder` holds a bundle's names but is not one.
void require_room_for_bundle(const fs::path& folder);
/// Makes `folder` an empty bundle.
void start_bundle(const fs::path& folder, const std::vector<std::string>& command);
/// Makes `folder` a bundle that its processes fill by themselves. What it holds stays.
void start_record(const fs::path& folder);
bool is_record(const fs::path& folder);
/// Whether this user has made the bundle, and so may run the code in it.
bool is_own_bundle(const fs::path& folder);
void finish_bundle(const fs::path& folder, const CommandExit& ending);
/// Other files in the folder stay.
void remove_bundle(const fs::path& folder);
/// Replaces the bundle in `to`, if there is one.
void move_bundle(const fs::path& from, const fs::path& to);

/// Whether the bundle is of a whole run of `command`, which would end alike with this time limit.
bool is_capture_of(const fs::path& folder, const std::vector<std::string>& command,
                   std::optional<double> timeout);
/// Whether the program gave any graph to the compiler, even one that could not be saved.
bool has_graphs(const fs::path& folder);

std::vector<Activity> read_activity(const fs::path& folder);
/// The ids of its graphs, by that of the snapshot which each belongs to.
std::multimap<std::string, std::string> graphs_by_snapshot(const fs::path& folder);
/// Adds the bundle's graphs in the order they were compiled, and marks the suspects. `only` may
/// give their ids.
CommandExit read_bundle(const fs::path& folder, const ReadOptions& options, Loaded& loaded,
                        const std::set<std::string>* only = nullptr);

}  // namespace fxr
