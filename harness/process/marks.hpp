#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

/// Finds the descendants of a child again, wherever they have gone.
namespace fxr {

/// What a child and all of its descendants are known by. One that clears its environment still has
/// the number, and one under another fxreduce, which gives it a new number, still has the variable.
struct ProcessMark {
  std::string variable;  ///< the start of the name of an environment variable
  /// A range for the limit on file locks, which Linux passes on to children and does not use.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// A range of marks that no other `name` has.
ProcessMark mark_named(const std::string& name);

std::vector<pid_t> marked_processes(const ProcessMark& mark);
/// Kills every process with the mark, and waits until none is left.
void kill_marked(const ProcessMark& mark);

/// What a shell calls a job: a program, and those of its descendants that have not detached.
struct ShellJob {
  ProcessMark mark;
  pid_t leader = 0;
  pid_t group = 0;  ///< the process group that it was started in

  [[nodiscard]] std::vector<pid_t> processes() const;
  /// Sends SIGTERM, by which a launcher also ends its ranks. Kills what is left after `seconds`.
  void stop(double seconds) const;
};

}  // namespace fxr
