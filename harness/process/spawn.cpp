#include "harness/process/spawn.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>
#include <csignal>

#include "harness/base/error.hpp"

namespace fxr {
namespace {

namespace bp = boost::process::v2;

/// A Boost.Process initialiser. `on_exec_setup` runs in the child, between fork and exec.
struct Isolation {
  const Launch& launch;
  std::vector<const char*> environment;
  rlim_t number;

  template <typename Launcher, typename... Rest>
  bp::error_code on_setup(Launcher& launcher, const Rest&... /*unused*/) {
    launcher.env = environment.data();
    return {};
  }

  template <typename... Rest>
  bp::error_code on_exec_setup(const Rest&... /*unused*/) {
    setsid();
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);
    // One byte is too small for a core file, and the kernel also takes it to mean no core pipe.
    rlimit core{};
    getrlimit(RLIMIT_CORE, &core);
    core.rlim_cur = std::min<rlim_t>(1, core.rlim_max);
    setrlimit(RLIMIT_CORE, &core);
    rlimit locks{};
    getrlimit(RLIMIT_LOCKS, &locks);
    locks.rlim_cur = number;
    setrlimit(RLIMIT_LOCKS, &locks);
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int stream = 0;
    for (const int given : {launch.in, launch.out, launch.err})
      dup2(given < 0 ? null : given, stream++);
    if (!launch.cwd.empty() && chdir(launch.cwd.c_str()) != 0)
      return {errno, bp::system_category()};
    return {};
  }
};

}  // namespace

pid_t spawn(const fs::path& program, const Launch& launch,
            const std::vector<std::string>& environment, const ProcessMark& mark) {
  Isolation isolation{.launch = launch, .environment = {}, .number = mark.first};
  for (const auto& variable : environment) isolation.environment.push_back(variable.c_str());
  isolation.environment.push_back(nullptr);
  const std::vector<std::string> arguments(launch.command.begin() + 1, launch.command.end());
  boost::asio::io_context context;
  bp::error_code error;
  auto child = bp::default_process_launcher()(
      context, error, bp::filesystem::path(program.native()), arguments, isolation);
  if (error) throw Unavailable(program.string() + ": cannot be started: " + error.message());
  const pid_t pid = child.id();
  child.detach();
  return pid;
}

}  // namespace fxr
