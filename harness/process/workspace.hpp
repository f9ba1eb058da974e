#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "harness/base/files.hpp"

namespace fxr {

using Environment = std::map<std::string, std::string>;

/// What a child and all of its descendants are known by. One that clears its environment still has
/// the number, and one under another fxreduce, which gives it a new number, still has the variable.
struct ProcessMark {
  std::string variable;  ///< the start of the name of an environment variable
  /// A range for the limit on file locks, which Linux passes on to children and does not use.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// The scratch folder of one command, and the promise that nothing it starts outlives it.
///
/// A small watcher process waits for this one to end, however it ends, and then kills whatever
/// carries the workspace's mark and removes the folder.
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

 private:
  void sweep() const;

  TempDir folder_;
  ProcessMark mark_;
  int count_ = 0;
  int lifeline_ = -1;
  pid_t watcher_ = -1;
};

/// Kills every process with the mark, and waits until none is left.
void kill_marked(const ProcessMark& mark);

/// From now on SIGINT, SIGTERM and SIGHUP only ask to stop, and check_interrupt() obeys them.
void defer_interrupts();
/// Throws Interrupted if one of those signals has come.
void check_interrupt();

}  // namespace fxr
