#pragma once

#include "harness/process/interrupts.hpp"
#include "harness/process/process.hpp"

namespace fxr {

/// The user's program, run as a shell would run it. It shares fxreduce's terminal and process
/// group, gets each signal that is meant to end it, and decides itself when to end. What it leaves
/// behind lives on. Only one can run at a time.
class ForegroundProcess {
 public:
  /// Throws Unavailable if the command cannot be started.
  ForegroundProcess(Launch launch, Workspace& workspace);
  /// Stops the program if it is still running.
  ~ForegroundProcess();
  ForegroundProcess(const ForegroundProcess&) = delete;
  ForegroundProcess& operator=(const ForegroundProcess&) = delete;

  [[nodiscard]] pid_t pid() const { return job_.leader; }
  /// Passes on the signals that have come. Does not block.
  std::optional<Exit> poll();
  /// Whether the user has asked it to end.
  [[nodiscard]] bool was_interrupted() const { return interrupts_.any_came(); }

 private:
  void start_witness();
  void pass_on(int signal);

  Workspace& workspace_;
  SharedInterrupts interrupts_;
  ShellJob job_;
  std::optional<Exit> exit_;
  /// An idle process in the same group. It dies of a signal that went to the whole group, as one
  /// from the terminal does, and which the program must then not be sent again.
  std::optional<Process> witness_;
  Descriptor witness_input_;
};

}  // namespace fxr
