#pragma once

#include <memory>
#include <span>

#include "harness/base/progress.hpp"
#include "harness/pool/worker.hpp"
#include "harness/verdict/finished_job.hpp"
#include "harness/verdict/runner.hpp"

namespace fxr {

struct Job {
  /// The worker to fork the job from. With no `request`, the job itself, as a plain command.
  Launch launch;
  Json request{};
  std::vector<std::string> warm{};  ///< what the worker must have done before it forks
  double timeout = 0;
  std::int64_t memory = INT64_MAX;  ///< beyond what it shares with its worker
  fs::path folder{};                ///< empty: a new one, which is removed afterwards
  std::size_t gpus = 0;             ///< how many GPUs it may be given one of
  double gpu_share = 0;             ///< the part of one GPU's memory that it is expected to need
};

/// Runs jobs, each in its own process group, within limits of time and memory. It is one event
/// loop: jobs advance only while some caller waits.
class Pool {
 public:
  explicit Pool(Workspace& workspace);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  Ticket start(Job job);
  /// Blocks until one of `tickets` has ended. Throws Interrupted on a signal, and the error of a
  /// worker that cannot run the job.
  std::pair<Ticket, FinishedJob> wait(std::span<const Ticket> tickets);
  /// The same for one job, which is cancelled if the wait is interrupted.
  FinishedJob await(Ticket ticket);
  FinishedJob run(Job job) { return await(start(std::move(job))); }
  void cancel(Ticket ticket);
  /// Leaves the job no more than `seconds` from now.
  void hurry(Ticket ticket, double seconds);

  /// Starts the worker if need be, and has it do `steps` when it is next free.
  void warm(const Launch& worker, const std::vector<std::string>& steps);
  /// Ends a worker whose jobs nobody waits for.
  void dismiss(const Launch& worker);
  /// Blocks until the worker has reported `key`, which may take `steps`, and returns all its facts.
  Json facts(const Launch& worker, const std::string& key, const std::vector<std::string>& steps);

  Workspace& workspace() { return workspace_; }

  /// Called a few times a second while waiting.
  std::function<void()> on_tick;

 private:
  struct Task;

  Worker& worker_for(const Launch& launch);
  void retire_idle_workers();
  void launch_waiting();
  void launch(Ticket ticket, Task& task);
  void step();
  void handle(const JobEvent& event);
  void replace_worker(const std::string& key);
  static void enforce_limits(Task& task);
  void finish(Task& task, Exit exit);
  [[nodiscard]] std::optional<std::size_t> gpu_with_room(const Job& job) const;

  Workspace& workspace_;
  Ticket next_ = 0;
  std::map<std::string, std::unique_ptr<Worker>> workers_;
  std::map<std::string, std::exception_ptr> failures_;  ///< of workers that cannot start
  std::map<Ticket, std::unique_ptr<Task>> tasks_;
};

}  // namespace fxr
