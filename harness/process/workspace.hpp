#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "harness/base/files.hpp"

namespace fxr {

using Environment = std::map<std::string, std::string>;

/// The scratch folder of one command, and the promise that nothing it starts outlives it.
///
/// Every child carries a mark in its environment, which all of its descendants inherit. A small
/// watcher process waits for this one to end, however it ends, and then kills whatever carries the
/// mark and removes the folder.
class Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  [[nodiscard]] const fs::path& path() const { return folder_.path(); }
  /// A new empty folder.
  fs::path new_folder(std::string_view kind);
  /// The name of an environment variable that marks one child, and marks it as this workspace's.
  std::string new_mark();

 private:
  void sweep() const;

  TempDir folder_;
  std::string mark_;
  int count_ = 0;
  int lifeline_ = -1;
  pid_t watcher_ = -1;
};

/// Kills every process with a variable whose name starts with `mark`, and waits until none is left.
void kill_marked(const std::string& mark);

/// From now on SIGINT, SIGTERM and SIGHUP only ask to stop, and check_interrupt() obeys them.
void defer_interrupts();
/// Throws Interrupted if one of those signals has come.
void check_interrupt();

}  // namespace fxr
