#include "harness/process/foreground.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/process/spawn.hpp"

namespace fxr {

ForegroundProcess::ForegroundProcess(Launch launch, Workspace& workspace)
    : workspace_(workspace), job_(workspace.shell_job()) {
  start_witness();
  launch.in_our_group = true;
  job_.leader = spawn(std::move(launch), job_.mark, workspace);
  workspace_.note_shell_job(job_.leader);
}

ForegroundProcess::~ForegroundProcess() {
  if (!exit_) {
    job_.stop(kSecondsToStop);
    kill(job_.leader, SIGKILL);
    while (waitpid(job_.leader, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  workspace_.note_shell_job(0);
}

void ForegroundProcess::start_witness() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Unavailable("cannot open a pipe");
  const Descriptor theirs(ends[0]);
  witness_input_ = Descriptor(ends[1]);
  witness_.emplace(
      Launch{.command = {"/bin/sh", "-c", "read _"}, .in = theirs.get(), .in_our_group = true},
      workspace_);
}

void ForegroundProcess::pass_on(int signal) {
  constexpr double kSecondsToDie = 0.2;
  for (const Stopwatch clock; !witness_->poll() && clock.seconds() < kSecondsToDie;)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const bool group_has_it = witness_->poll().has_value();
  for (const pid_t pid : job_.processes()) {
    if (!group_has_it || getpgid(pid) != job_.group) kill(pid, signal);
  }
  if (group_has_it) start_witness();
  say(signal == SIGINT ? "waiting for the program to end; a second Ctrl-C stops fxreduce"
                       : "waiting for the program to end");
}

std::optional<Exit> ForegroundProcess::poll() {
  int status = 0;
  if (!exit_ && waitpid(job_.leader, &status, WNOHANG) == job_.leader)
    exit_ = Exit::from_wait_status(status);
  if (const int signal = exit_ ? 0 : interrupts_.take(); signal != 0) pass_on(signal);
  return exit_;
}

}  // namespace fxr
