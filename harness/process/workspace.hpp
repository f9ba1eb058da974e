#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "harness/base/files.hpp"
#include "harness/process/marks.hpp"

namespace fxr {

using Environment = std::map<std::string, std::string>;

/// How long the user's program has after SIGTERM, when fxreduce itself has to end it.
inline constexpr double kSecondsToStop = 3;

/// The scratch folder of one command, and the promise that nothing it starts outlives it.
///
/// A small watcher process waits for this one to end, however it ends, and then kills whatever
/// carries the workspace's mark, stops the user's program, and removes the folder.
class Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const fs::path& path() const { return folder_.path(); }
  /// A new empty folder.
  fs::path new_folder(std::string_view kind);
  /// Marks one child, and marks it as this workspace's.
  ProcessMark new_mark();
  /// The user's program, with no leader yet. Its mark is apart, since what it detaches lives on.
  [[nodiscard]] ShellJob shell_job() const { return {mark_named(path() / "program"), 0, group_}; }
  /// Tells the watcher which process leads that job now; 0 if none does.
  void note_shell_job(pid_t leader) const;

 private:
  void sweep() const;

  TempDir folder_;
  ProcessMark mark_;
  pid_t group_;
  int count_ = 0;
  int lifeline_ = -1;
  pid_t watcher_ = -1;
};

}  // namespace fxr
