#pragma once

#include "harness/base/progress.hpp"
#include "harness/process/foreground.hpp"
#include "harness/trial/confiner.hpp"

/// Runs a user's command with the worker's watch.py in each of its interpreters.
namespace fxr {

struct Command {
  std::vector<std::string> words;
  fs::path cwd{};
  /// Takes its output. If it is empty this is the user's own run, which has the terminal and whose
  /// output goes to stderr.
  fs::path log{};
  const Confiner* confiner = nullptr;
  std::optional<double> limit{};  ///< for the whole run
};

/// `env`, with what makes the hooks run in each interpreter that it reaches.
Environment watching(Environment env);

/// The files that the words of a command may name, as a script or, after -m, as a module.
std::vector<fs::path> files_named(const std::vector<std::string>& command, const fs::path& cwd);

/// A command that is running. It is ended when this object goes.
class WatchedCommand {
 public:
  /// `env` tells the hooks what to do, and they may write to `writable`. Throws InputError if there
  /// is no such program.
  WatchedCommand(const Command& command, Environment env, const std::vector<std::string>& writable,
                 Workspace& workspace);

  /// Does not block.
  std::optional<Exit> poll();
  [[nodiscard]] bool is_overdue() const { return limit_ && clock_.seconds() > *limit_; }
  [[nodiscard]] pid_t pid() const { return own_ ? own_->pid() : logged_->pid(); }
  [[nodiscard]] bool was_interrupted() const { return own_ && own_->was_interrupted(); }

 private:
  const Confiner* confiner_;
  std::optional<double> limit_;
  Stopwatch clock_;
  std::optional<ForegroundProcess> own_;
  std::optional<Process> logged_;
};

}  // namespace fxr
