#include "harness/process/workspace.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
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

/// Returns how many it found.
int signal_marked(const std::string& mark) {
  int found = 0;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const auto pid = to_integer(entry.path().filename().native());
    if (!pid) continue;
    std::ifstream variables(entry.path() / "environ");
    for (std::string variable; std::getline(variables, variable, '\0');) {
      if (!variable.starts_with(mark)) continue;
      found += kill(static_cast<pid_t>(*pid), SIGKILL) == 0 ? 1 : 0;
      break;
    }
  }
  return found;
}

}  // namespace

void kill_marked(const std::string& mark) {
  // A process shows no environment for a moment during exec, so one clean look is not enough.
  constexpr int kMostRounds = 2000;
  for (int round = 0, clean = 0; round < kMostRounds && clean < 2; ++round) {
    clean = signal_marked(mark) == 0 ? clean + 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Workspace::Workspace()
    : mark_("FXREDUCE_OWNER_" + digest(folder_.path().native()).substr(0, 16) + "_") {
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

std::string Workspace::new_mark() {
  make_directory(path() / "started");
  return fmt::format("{}{}_", mark_, count_++);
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
