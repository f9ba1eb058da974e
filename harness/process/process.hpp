#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/process/interrupts.hpp"
#include "harness/process/workspace.hpp"

namespace fxr {

/// How a process ended.
struct Exit {
  int code = 0;
  int signal = 0;

  static Exit from_wait_status(int status);
  [[nodiscard]] bool ok() const { return code == 0 && signal == 0; }
};

/// `SIGSEGV`.
std::string signal_name(int number);

/// An open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  /// Opens `path` to append to.
  explicit Descriptor(const fs::path& path);
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

struct Launch {
  std::vector<std::string> command{};
  /// Changes to this process's environment.
  Environment env{};
  std::vector<std::string> unset{};  ///< variables that it does not inherit
  fs::path cwd{};
  int in = -1;  ///< each of the three is /dev/null unless it is given
  int out = -1;
  int err = -1;
  fs::path log{};  ///< takes `out` and `err` where those are not given, and is kept from growing
  /// It keeps fxreduce's terminal, process group and limits, and all of the user's variables.
  bool in_our_group = false;
  std::string name{};  ///< for messages, where the command's first word only confines another
};

/// A child in a session of its own, which writes no core file. It is killed, with all its
/// descendants, when this object goes.
class Process {
 public:
  /// Throws Unavailable if the command cannot be started.
  Process(Launch launch, Workspace& workspace);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Does not block.
  std::optional<Exit> poll();

 private:
  ProcessMark mark_;
  fs::path log_;
  pid_t pid_ = -1;
  std::optional<Exit> exit_;
};

Environment own_environment();

/// The file that `name` would run, or an empty path.
fs::path find_program(const std::string& name);

/// The private memory of a process, in bytes, with or without that of its descendants.
std::int64_t memory_of(pid_t pid, bool descendants);

}  // namespace fxr
