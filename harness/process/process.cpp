#include "harness/process/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/process/log.hpp"
#include "harness/process/spawn.hpp"

namespace fxr {
Exit Exit::from_wait_status(int status) {
  return WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return "SIG" + (name == nullptr ? std::to_string(number) : name);
}

Descriptor::Descriptor(const fs::path& path)
    : fd_(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644)) {
  if (fd_ < 0)
    throw Unavailable(
        fmt::format("{}: cannot be written: {}", path.string(), std::strerror(errno)));
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Process::Process(Launch launch, Workspace& workspace)
    : mark_(workspace.new_mark()), log_(launch.log) {
  defer_interrupts();
  pid_ = spawn(std::move(launch), mark_, workspace);
}

Process::~Process() {
  if (!exit_) {
    for (const pid_t target : {-pid_, pid_}) kill(target, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  kill_marked(mark_);
}

std::optional<Exit> Process::poll() {
  bound_log(log_);
  int status = 0;
  if (!exit_ && waitpid(pid_, &status, WNOHANG) == pid_) exit_ = Exit::from_wait_status(status);
  return exit_;
}

Environment own_environment() {
  Environment all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (const auto at = variable.find('='); at != std::string_view::npos)
      all.emplace(variable.substr(0, at), variable.substr(at + 1));
  }
  return all;
}

fs::path find_program(const std::string& name) {
  const auto runnable = [](const fs::path& path) {
    return is_file(path) && access(path.c_str(), X_OK) == 0;
  };
  if (contains(name, "/")) return runnable(name) ? fs::absolute(name) : fs::path();
  const auto search_path = environment("PATH");
  for (const auto folder : split(search_path, ':')) {
    if (runnable(fs::path(folder) / name)) return fs::absolute(fs::path(folder) / name);
  }
  return {};
}

std::int64_t memory_of(pid_t pid, bool descendants) {
  std::int64_t resident = 0;
  std::int64_t shared = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> resident >> resident >> shared;
  std::int64_t bytes = (resident - shared) * sysconf(_SC_PAGESIZE);
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t child = 0; descendants && children >> child;) {
    // Until it starts another program, a child shows its parent's memory as its own.
    std::error_code gone;
    if (!fs::equivalent(fmt::format("/proc/{}/exe", pid), fmt::format("/proc/{}/exe", child),
                        gone) &&
        !gone)
      bytes += memory_of(child, true);
  }
  return bytes;
}

}  // namespace fxr
