#include "harness/process/workspace.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

volatile std::sig_atomic_t interrupt_requested = 0;

bool carries(pid_t pid, const ProcessMark& mark) {
  const fs::path folder = fmt::format("/proc/{}", pid);
  rlimit locks{};
  // A process that is dead, and that its parent has not waited for, has no folder to work in.
  if (prlimit(pid, RLIMIT_LOCKS, nullptr, &locks) == 0 && locks.rlim_cur >= mark.first &&
      locks.rlim_cur <= mark.last)
    return is_present(folder / "cwd");
  std::ifstream variables(folder / "environ");
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.starts_with(mark.variable)) return true;
  }
  return false;
}

/// Returns how many it found.
int signal_marked(const ProcessMark& mark) {
  int found = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(to_integer(entry.path().filename().native()).value_or(0));
    if (pid > 0 && carries(pid, mark) && kill(pid, SIGKILL) == 0) ++found;
  }
  return found;
}

ProcessMark mark_of(const fs::path& folder) {
  constexpr unsigned kChildBits = 24;
  const auto name = digest(folder.native()).substr(0, 16);
  const std::uint64_t first = std::stoull("1" + name.substr(0, 9), nullptr, 16) << kChildBits;
  return {"FXREDUCE_OWNER_" + name + "_", first, first + (1U << kChildBits) - 1};
}

}  // namespace

void kill_marked(const ProcessMark& mark) {
  // A process shows no environment for a moment during exec, so one clean look is not enough.
  constexpr int kMostRounds = 2000;
  for (int round = 0, clean = 0; round < kMostRounds && clean < 2; ++round) {
    clean = signal_marked(mark) == 0 ? clean + 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Workspace::Workspace() : mark_(mark_of(folder_.path())) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0 || (watcher_ = fork()) < 0)
    throw Unavailable("cannot start a process");
  if (watcher_ == 0) {
    setsid();
    prctl(PR_SET_NAME, "fxr-watcher");
    dup2(ends[0], STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) != 0;) {
    }
    sweep();
    _exit(0);
  }
  close(ends[0]);
  lifeline_ = ends[1];
}

Workspace::~Workspace() {
  close(lifeline_);
  int status = 0;
  while (waitpid(watcher_, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) sweep();
}

void Workspace::sweep() const {
  if (fs::exists(path() / "started")) kill_marked(mark_);
  std::error_code ignored;
  // Workers note each file that they are building in a shared cache, until it is complete.
  for (const auto& note : files_under(path() / "partial"))
    fs::remove(read_tail(note, PATH_MAX), ignored);
  fs::remove_all(path(), ignored);
}

fs::path Workspace::new_folder(std::string_view kind) {
  auto folder = path() / fmt::format("{}-{}", kind, count_++);
  make_directory(folder);
  return folder;
}

ProcessMark Workspace::new_mark() {
  make_directory(path() / "started");
  const std::uint64_t number = mark_.first + count_;
  return {fmt::format("{}{}_", mark_.variable, count_++), number, number};
}

void defer_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupt_requested = 1; };
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // nohup asks for hang-ups to be ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

void check_interrupt() {
  if (interrupt_requested != 0) throw Interrupted();
}

}  // namespace fxr
