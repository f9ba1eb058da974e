#include "harness/process/marks.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "harness/base/files.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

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

void kill_all(const std::function<std::vector<pid_t>()>& find) {
  // A process shows no environment for a moment during exec, so one clean look is not enough.
  constexpr int kMostRounds = 2000;
  for (int round = 0, clean = 0; round < kMostRounds && clean < 2; ++round) {
    const auto killed =
        std::ranges::count_if(find(), [](pid_t pid) { return kill(pid, SIGKILL) == 0; });
    clean = killed == 0 ? clean + 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

ProcessMark mark_named(const std::string& name) {
  constexpr unsigned kChildBits = 24;
  const auto digits = digest(name).substr(0, 16);
  const std::uint64_t first = std::stoull("1" + digits.substr(0, 9), nullptr, 16) << kChildBits;
  return {"FXREDUCE_OWNER_" + digits + "_", first, first + (1U << kChildBits) - 1};
}

std::vector<pid_t> marked_processes(const ProcessMark& mark) {
  std::vector<pid_t> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(to_integer(entry.path().filename().native()).value_or(0));
    if (pid > 0 && carries(pid, mark)) found.push_back(pid);
  }
  return found;
}

void kill_marked(const ProcessMark& mark) {
  kill_all([&] { return marked_processes(mark); });
}

std::vector<pid_t> ShellJob::processes() const {
  auto found = marked_processes(mark);
  std::erase_if(found, [this](pid_t pid) {
    const pid_t its_group = getpgid(pid);
    return its_group != group && its_group != leader;
  });
  return found;
}

void ShellJob::stop(double seconds) const {
  for (const pid_t pid : processes()) kill(pid, SIGTERM);
  for (const Stopwatch clock; clock.seconds() < seconds && !processes().empty();)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  kill_all([this] { return processes(); });
}

}  // namespace fxr
