#pragma once

#include <memory>
#include <span>

#include "harness/base/progress.hpp"
#include "harness/trial/runner.hpp"
#include "harness/trial/worker.hpp"

namespace fxr {

struct Job {
  /// The worker to fork the job from. With no `request`, the job itself, as a plain command.
  Launch launch;
  Json request{};
  std::vector<std::string> warm{};  ///< what the worker must have done before it forks
  double timeout = 0;
  fs::path folder{};  ///< empty: a new one, which is removed afterwards
  std::size_t gpus = 0;  ///< how many GPUs it may be given one of
};

/// All that is known about a finished job.
struct Ended {
  Exit exit{};
  Json result{};  ///< what it reported, or null
  std::string log{};
  std::string phase{};
  bool timed_out = false;
  bool over_memory = false;
  double seconds = 0;
};

/// Runs jobs, each in its own process group, within limits of time and memory. One event loop, no
/// threads: jobs advance only inside wait().
class Pool {
 public:
  Pool(Workspace& workspace, std::int64_t memory_limit);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  Ticket start(Job job);
  /// Blocks until one of `tickets` has ended. Throws Interrupted on a signal.
  std::pair<Ticket, Ended> wait(std::span<const Ticket> tickets);
  Ended run(Job job);
  void cancel(Ticket ticket);

  /// Starts the worker if need be, and has it do `steps` when it is next free.
  void warm(const Launch& worker, const std::vector<std::string>& steps);
  /// Blocks until the worker has reported `key`, and returns all its facts.
  Json facts(const Launch& worker, const std::string& key = "torch");

  /// Called a few times a second while waiting.
  std::function<void()> on_tick;

 private:
  struct Task;

  Worker& worker_for(const Launch& launch);
  void launch_waiting();
  void launch(Ticket ticket, Task& task);
  void step();
  void handle(const Json& message);
  void replace_worker(const std::string& key);
  void enforce_limits(Task& task) const;
  void finish(Task& task, Exit exit);
  [[nodiscard]] std::size_t least_busy_gpu(std::size_t gpus) const;

  Workspace& workspace_;
  std::int64_t memory_limit_;
  Ticket next_ = 0;
  std::map<std::string, std::unique_ptr<Worker>> workers_;
  std::map<Ticket, std::unique_ptr<Task>> tasks_;
};

}  // namespace fxr
