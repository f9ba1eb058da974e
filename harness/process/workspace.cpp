#include "harness/process/workspace.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <fstream>

#include "harness/base/error.hpp"

namespace fxr {
Workspace::Workspace() : mark_(mark_named(folder_.path())), group_(getpgrp()) {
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
  ShellJob program = shell_job();
  if (std::ifstream(path() / "leader") >> program.leader && program.leader != 0)
    program.stop(kSecondsToStop);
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

void Workspace::note_shell_job(pid_t leader) const { std::ofstream(path() / "leader") << leader; }

}  // namespace fxr
