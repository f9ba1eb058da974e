#include "harness/trial/capture.hpp"

#include <unistd.h>

#include <thread>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/config/settings.hpp"

namespace fxr {
namespace {

constexpr double kSecondsBetweenLooks = 0.25;
/// Importing torch comes before the first graph, and is no hang.
constexpr double kStartUpSeconds = 20;
/// A large model can take this long to compile.
constexpr double kUnaskedLimit = 6 * kDefaultTimeout;

}  // namespace

Launch watched_launch(const std::vector<std::string>& command, Environment env) {
  if (find_program(command.at(0)).empty()) throw InputError(command[0], "no such program");
  const auto inherited = environment("PYTHONPATH");
  env["PYTHONPATH"] = (unpacked_workers() / "python/startup").string() + (inherited.empty() ? "" : ":" + inherited);
  return {.command = command, .env = std::move(env), .in = STDIN_FILENO, .out = STDERR_FILENO, .err = STDERR_FILENO};
}

Capture::Capture(CaptureOptions options, Workspace& workspace) : options_(std::move(options)) {
  Launch launch = watched_launch(options_.command, options_.env);
  start_bundle(options_.bundle, options_.command);
  launch.env["FXREDUCE_CAPTURE"] = fs::absolute(options_.bundle);
  launch.env["FXREDUCE_CAPTURE_CALL"] = std::to_string(options_.call);
  launch.cwd = options_.cwd;
  const auto log = options_.log.empty() ? Descriptor() : Descriptor(options_.log);
  if (!options_.log.empty()) {
    launch.in = -1;
    launch.out = launch.err = log.get();
  }
  process_.emplace(launch, workspace);
}

bool Capture::has_hung() {
  if (since_look_.seconds() < kSecondsBetweenLooks) return false;
  since_look_ = {};
  std::int64_t events = 0;
  bool busy = false;
  for (const auto& activity : read_activity(options_.bundle)) {
    events += activity.events;
    busy |= !activity.open.empty();
  }
  if (std::exchange(events_, events) != events) since_progress_ = {};
  if (!options_.timeout) return busy && since_progress_.seconds() > kUnaskedLimit;
  return since_progress_.seconds() > *options_.timeout + (busy ? 0 : kStartUpSeconds);
}

std::optional<Ending> Capture::poll() {
  check_interrupt();
  const auto exit = process_.value().poll();
  if (!exit && !has_hung()) return std::nullopt;
  process_.reset();
  Ending ending{.timed_out = !exit};
  if (exit) ending = {.exit_code = exit->code, .signal = exit->signal == 0 ? "" : signal_name(exit->signal)};
  finish_bundle(options_.bundle, ending);
  return ending;
}

Ending Capture::wait() {
  while (true) {
    if (const auto ending = poll()) return *ending;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace fxr
