#pragma once

#include "harness/base/json.hpp"
#include "harness/process/process.hpp"

namespace fxr {

/// What a worker, or a job itself, says about a job.
struct JobEvent {
  std::uint64_t id = 0;
  std::optional<pid_t> pid{};          ///< it has been forked
  std::optional<std::string> phase{};  ///< it has entered this one
  std::optional<int> status{};         ///< it has ended, with this status of wait()
};

/// A warm parent process that forks jobs, and the pipes to it.
class Worker {
 public:
  Worker(Launch launch, Workspace& workspace);

  void send(const Json& message);
  /// The messages that have arrived. Does not block. Those about the worker itself go into
  /// facts() or refusal(), and anything else is dropped.
  std::vector<JobEvent> receive();

  /// What it has said about its installation, such as the version of torch; null until ready.
  [[nodiscard]] const Json& facts() const { return facts_; }
  /// An Unavailable or an InputError, if it has said that it cannot work.
  [[nodiscard]] std::exception_ptr refusal() const { return refusal_; }
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] pid_t pid() const { return process_->pid(); }
  [[nodiscard]] bool died() { return process_->poll().has_value(); }
  /// Why it cannot be used, with the end of its output.
  [[nodiscard]] std::string complaint(std::string_view cause) const;

 private:
  void take_in(const Json& message, std::vector<JobEvent>& events);

  std::string program_;
  fs::path log_;
  Descriptor socket_;
  std::optional<Process> process_;
  std::string pending_;
  Json facts_;
  std::exception_ptr refusal_;
};

}  // namespace fxr
