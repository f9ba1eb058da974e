#include "harness/process/spawn.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>
#include <csignal>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

namespace bp = boost::process::v2;

bool is_inherited(std::string_view name, const Launch& launch) {
  // These would start PyTorch's own minifier.
  if (name.starts_with("TORCHDYNAMO_REPRO_") || name.starts_with("DUMP_AOTI_MINIFIER"))
    return false;
  // The user's logs are for the user's own run.
  if (!launch.in_our_group && one_of(name, {"TORCH_LOGS_OUT", "TORCH_TRACE"})) return false;
  return std::ranges::count(launch.unset, name) == 0;
}

std::vector<std::string> child_environment(const Launch& launch) {
  Environment all = launch.env;
  for (const auto& [name, value] : own_environment()) {
    if (is_inherited(name, launch)) all.try_emplace(name, value);
  }
  std::vector<std::string> entries;
  for (const auto& [name, value] : all) entries.push_back(name + "=" + value);
  return entries;
}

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
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);
    if (!launch.in_our_group) {
      setsid();
      // One byte is too small for a core file, and the kernel also takes it to mean no core pipe.
      rlimit core{};
      getrlimit(RLIMIT_CORE, &core);
      core.rlim_cur = std::min<rlim_t>(1, core.rlim_max);
      setrlimit(RLIMIT_CORE, &core);
    }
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

pid_t spawn(Launch launch, const ProcessMark& mark, const Workspace& workspace) {
  const auto program = find_program(launch.command.at(0));
  if (program.empty()) throw Unavailable(launch.command[0] + ": no such program");
  const auto log = launch.log.empty() ? Descriptor() : Descriptor(launch.log);
  for (int* stream : {&launch.out, &launch.err}) *stream = *stream < 0 ? log.get() : *stream;
  launch.env[mark.variable] = "1";
  launch.env["FXREDUCE_SCRATCH"] = workspace.path();
  const auto environment = child_environment(launch);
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
