#pragma once

#include "harness/process/workspace.hpp"
#include "harness/trial/failed_calls.hpp"

/// From a snapshot to a small program that makes its call again.
namespace fxr {

/// The user's files, as a snapshot's code finds them.
class SourceTree {
 public:
  /// They are the files themselves if those are as they were saved. Otherwise they are copies.
  SourceTree(const Snapshots& snapshots, Workspace& workspace);
  /// Copies, with `changed` in place of some. Both sides of that are paths here.
  [[nodiscard]] SourceTree with(const std::map<fs::path, fs::path>& changed,
                                Workspace& workspace) const;

  /// What stands before each of the user's paths. It is empty for the files themselves.
  [[nodiscard]] const std::string& root() const { return root_; }
  /// Where the host's `file` is here. One that was not saved stays where it is.
  [[nodiscard]] fs::path here(const fs::path& file) const;
  /// `text`, with the host's paths in place of those here.
  [[nodiscard]] std::string as_in_host(const std::string& text) const;

 private:
  void copy_to(const fs::path& root);

  std::map<std::string, fs::path> saved_;
  std::string root_;
};

struct Replay {
  Snapshot call;
  Snapshots earlier{};  ///< whose arguments are passed first
  bool backward = false;
};

/// The ways in which these snapshots may show a failure, the simplest first.
std::vector<Replay> replays_of(const std::vector<std::string>& ids, bool backward,
                               const Snapshots& all);

/// It imports the call's libraries and puts torch in its state, but does not load it.
std::string opening_of(const Replay& replay);
/// The whole program. `options` is a Python dictionary of some to use in place of the call's own.
std::string program_of(const Replay& replay, const SourceTree& tree,
                       const std::string& options = "");

/// Writes `program`, and describes it as a run that has ended in `verdict`, in the folder and with
/// the variables of `host`.
ProgramRun as_a_run(const std::string& program, const Replay& replay, const ProgramRun& host,
                    const Verdict& verdict, Workspace& workspace);

}  // namespace fxr
