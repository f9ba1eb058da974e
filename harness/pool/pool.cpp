#include "harness/pool/pool.hpp"

#include <poll.h>

#include <csignal>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"
#include "harness/process/log.hpp"
#include "harness/verdict/machine.hpp"

namespace fxr {
namespace {

constexpr int kTickMilliseconds = 20;
/// How long a job that has hung gets to say where it is.
constexpr double kGraceSeconds = 1;
constexpr int kMostRestarts = 2;
/// Each holds a copy of torch. A program may need this many, and a suite one for each of many
/// settings.
constexpr std::size_t kMostWorkers = 8;

std::string worker_key(const Launch& launch) {
  auto withheld = launch.unset;
  std::erase_if(withheld,
                [](const std::string& name) { return environment(name.c_str()).empty(); });
  return dump_json({launch.command, launch.env, withheld});
}

/// Whether memory that other jobs held could be why this one failed.
bool lost_to_neighbours(const FinishedJob& ended) {
  return !ended.timed_out && !ended.over_memory &&
         (ended.exit.signal == SIGKILL ||
          (ended.result && (says_out_of_memory(ended.result->message) ||
                            says_compiler_was_killed(ended.result->message))));
}

}  // namespace

struct Pool::Task {
  enum class State : std::uint8_t { Waiting, Running, Cancelled, Done };

  Job job;
  bool owns_folder = false;
  State state = State::Waiting;
  std::string worker{};
  std::unique_ptr<Process> process{};
  pid_t pid = 0;
  std::int64_t inherited_memory = 0;
  std::size_t gpu = SIZE_MAX;
  Stopwatch clock{};
  FinishedJob ended{};
  std::exception_ptr failure{};
  int restarts = 0;
  bool had_neighbours = false;
  bool alone = false;

  void signal_group(int number) const {
    if (pid > 0) kill(-pid, number);
  }

  void fail(std::exception_ptr cause) {
    failure = std::move(cause);
    state = State::Done;
  }

  void reset() {
    state = State::Waiting;
    pid = 0;
    ended = {};
    for (const auto* name : {"log", "result.json"}) fs::remove(job.folder / name);
  }

  ~Task() {
    process.reset();
    std::error_code ignored;
    if (owns_folder) fs::remove_all(job.folder, ignored);
  }
};

Pool::Pool(Workspace& workspace) : workspace_(workspace) {}

Pool::~Pool() { workers_.clear(); }

Worker& Pool::worker_for(const Launch& launch) {
  const auto key = worker_key(launch);
  if (failures_.contains(key)) std::rethrow_exception(failures_[key]);
  if (!workers_.contains(key)) {
    if (workers_.size() >= kMostWorkers) retire_idle_workers();
    workers_.emplace(key, std::make_unique<Worker>(launch, workspace_));
  }
  return *workers_[key];
}

void Pool::retire_idle_workers() {
  std::erase_if(workers_, [&](const auto& worker) {
    return !worker.second->facts().is_null() && std::ranges::none_of(tasks_, [&](const auto& task) {
      return task.second->worker == worker.first;
    });
  });
}

void Pool::warm(const Launch& worker, const std::vector<std::string>& steps) {
  worker_for(worker).send({{"warm", steps}});
}

void Pool::dismiss(const Launch& worker) {
  const auto key = worker_key(worker);
  workers_.erase(key);
  std::erase_if(tasks_, [&](const auto& entry) { return entry.second->worker == key; });
}

Json Pool::facts(const Launch& worker, const std::string& key,
                 const std::vector<std::string>& steps) {
  for (pid_t asked = 0; !worker_for(worker).facts().contains(key); step()) {
    if (asked != worker_for(worker).pid()) warm(worker, steps);
    asked = worker_for(worker).pid();
  }
  return worker_for(worker).facts();
}

Ticket Pool::start(Job job) {
  auto task = std::make_unique<Task>();
  task->owns_folder = job.folder.empty();
  if (task->owns_folder) job.folder = workspace_.new_folder("job");
  task->job = std::move(job);
  tasks_[next_] = std::move(task);
  launch_waiting();
  return next_++;
}

void Pool::launch_waiting() {
  const auto running = [](const auto& entry) {
    return entry.second->state == Task::State::Running;
  };
  for (auto& [ticket, task] : tasks_) {
    if (task->state == Task::State::Running && task->alone) return;
    if (task->state != Task::State::Waiting) continue;
    const bool crowded = std::ranges::any_of(tasks_, running);
    if (task->alone && crowded) return;
    if (task->job.gpus > 0) {
      const auto gpu = gpu_with_room(task->job);
      if (!gpu) return;
      task->gpu = *gpu;
    }
    try {
      launch(ticket, *task);
    } catch (const Error&) {
      task->fail(std::current_exception());
    }
    for (auto& other : tasks_) other.second->had_neighbours |= crowded && running(other);
    if (task->alone) return;
  }
}

std::optional<std::size_t> Pool::gpu_with_room(const Job& job) const {
  std::vector<double> load(job.gpus);
  for (const auto& [ticket, task] : tasks_) {
    if (task->state == Task::State::Running && task->gpu < job.gpus)
      load[task->gpu] += task->job.gpu_share;
  }
  const auto least = std::ranges::min_element(load);
  if (*least > 0 && *least + job.gpu_share > 1) return std::nullopt;
  return least - load.begin();
}

void Pool::launch(Ticket ticket, Task& task) {
  Job& job = task.job;
  if (job.request.is_null()) {
    job.launch.log = job.folder / "log";
    if (job.launch.cwd.empty()) job.launch.cwd = job.folder;
    task.process = std::make_unique<Process>(job.launch, workspace_);
    task.pid = task.process->pid();
    task.clock = {};
  } else {
    if (job.gpus > 1) {
      const auto visible = environment("CUDA_VISIBLE_DEVICES");
      job.request["env"]["CUDA_VISIBLE_DEVICES"] =
          visible.empty() ? std::to_string(task.gpu)
                          : std::string(trim(split(visible, ',').at(task.gpu)));
    }
    write_file(job.folder / "request.json", dump_json(job.request));
    task.worker = worker_key(job.launch);
    worker_for(job.launch).send({{"id", ticket}, {"dir", job.folder}, {"warm", job.warm}});
  }
  task.state = Task::State::Running;
}

std::pair<Ticket, FinishedJob> Pool::wait(std::span<const Ticket> tickets) {
  for (;; step()) {
    for (const Ticket ticket : tickets) {
      if (tasks_.at(ticket)->state != Task::State::Done) continue;
      const auto task = std::move(tasks_.extract(ticket).mapped());
      if (task->failure) std::rethrow_exception(task->failure);
      return {ticket, std::move(task->ended)};
    }
  }
}

FinishedJob Pool::await(Ticket ticket) {
  try {
    return wait({&ticket, 1}).second;
  } catch (const Interrupted&) {
    cancel(ticket);
    throw;
  }
}

void Pool::cancel(Ticket ticket) {
  if (!tasks_.contains(ticket)) return;
  Task& task = *tasks_.at(ticket);
  if (task.state != Task::State::Running || task.process) {
    tasks_.erase(ticket);
    return;
  }
  // The job may not have been forked yet. It is killed as soon as its id is known.
  task.state = Task::State::Cancelled;
  task.signal_group(SIGKILL);
}

void Pool::hurry(Ticket ticket, double seconds) {
  Task& task = *tasks_.at(ticket);
  task.job.timeout = std::min(task.job.timeout, task.clock.seconds() + seconds);
}

void Pool::step() {
  std::vector<pollfd> descriptors;
  for (const auto& entry : workers_)
    descriptors.push_back({.fd = entry.second->descriptor(), .events = POLLIN, .revents = 0});
  let_others_run([&] { ::poll(descriptors.data(), descriptors.size(), kTickMilliseconds); });
  std::vector<std::string> dead;
  for (const auto& [key, worker] : workers_) {
    const bool died = worker->died();
    for (const auto& event : worker->receive()) handle(event);
    if (died || worker->refusal()) dead.push_back(key);
  }
  for (const auto& key : dead) replace_worker(key);
  for (auto& [ticket, task] : tasks_) {
    if (task->state != Task::State::Running || task->pid == 0) continue;
    if (const auto exit = task->process ? task->process->poll() : std::nullopt) {
      finish(*task, *exit);
    } else {
      enforce_limits(*task);
    }
  }
  launch_waiting();
  if (on_tick) on_tick();
}

void Pool::handle(const JobEvent& event) {
  const auto found = tasks_.find(event.id);
  if (found == tasks_.end() || !workers_.contains(found->second->worker)) return;
  Task& task = *found->second;
  if (event.pid) {
    task.pid = *event.pid;
    task.clock = {};
    task.inherited_memory = memory_of(workers_.at(task.worker)->pid(), false);
  }
  if (event.phase && !task.ended.timed_out) task.ended.phase = *event.phase;
  if (task.state == Task::State::Cancelled) {
    task.signal_group(SIGKILL);
    if (event.status) tasks_.erase(found);
  } else if (event.status && task.state == Task::State::Running) {
    finish(task, Exit::from_wait_status(*event.status));
  }
}

void Pool::replace_worker(const std::string& key) {
  const auto worker = std::move(workers_.extract(key).mapped());
  const auto complaint = [&](std::string_view cause) {
    return std::make_exception_ptr(Unavailable(worker->complaint(cause)));
  };
  if (worker->refusal() || worker->facts().is_null())
    failures_[key] =
        worker->refusal() ? worker->refusal() : complaint("the worker died while starting");
  std::erase_if(tasks_, [&](const auto& entry) {
    return entry.second->worker == key && entry.second->state == Task::State::Cancelled;
  });
  for (auto& [ticket, task] : tasks_) {
    if (task->worker != key || task->state != Task::State::Running) continue;
    task->signal_group(SIGKILL);
    task->reset();
    if (++task->restarts > kMostRestarts) task->fail(complaint("the worker keeps dying"));
  }
}

void Pool::enforce_limits(Task& task) {
  bound_log(task.job.folder / "log");
  const double late = task.clock.seconds() - task.job.timeout;
  // A worker that is busy warming up reports a finished job late.
  if (late > 0 && !task.ended.timed_out && !is_file(task.job.folder / "result.json")) {
    task.ended.timed_out = true;
    if (!task.process) kill(task.pid, SIGUSR1);
  }
  task.ended.over_memory |= memory_of(task.pid, true) - task.inherited_memory > task.job.memory;
  if (task.ended.over_memory || late > (task.process ? 0 : kGraceSeconds))
    task.signal_group(SIGKILL);
}

void Pool::finish(Task& task, Exit exit) {
  // The compilers that it started may still be running.
  task.signal_group(SIGKILL);
  task.process.reset();
  FinishedJob& ended = task.ended;
  ended.exit = exit;
  ended.seconds = task.clock.seconds();
  ended.log = read_log(task.job.folder / "log");
  if (!task.job.request.is_null()) ended.result = read_job_result(task.job.folder / "result.json");
  task.state = Task::State::Done;
  if (task.had_neighbours && !task.alone && lost_to_neighbours(ended)) {
    task.alone = true;
    task.reset();
  }
}

}  // namespace fxr
