#include "harness/trial/capture.hpp"

#include <fmt/format.h>

#include <utility>

#include "harness/base/text.hpp"
#include "harness/config/settings.hpp"
#include "harness/process/cooperation.hpp"
#include "harness/trial/snapshots.hpp"

namespace fxr {
namespace {

/// Tells from a bundle's activity whether its program has stopped getting anywhere.
class HangWatch {
 public:
  explicit HangWatch(const CaptureOptions& options) : options_(options) {}

  bool has_hung() {
    constexpr double kSecondsBetweenLooks = 0.25;
    constexpr double kSuspendedSeconds = 5;
    // Importing torch comes before the first graph, and is no hang.
    constexpr double kStartUpSeconds = 20;
    // A large model can take this long to compile.
    constexpr double kUnaskedLimit = 6 * kDefaultTimeout;
    if (since_look_.seconds() < kSecondsBetweenLooks) return false;
    // Ctrl-Z has stopped the program as well.
    if (std::exchange(since_look_, {}).seconds() > kSuspendedSeconds) since_progress_ = {};
    std::int64_t events = 0;
    bool busy = false;
    for (const auto& activity : read_activity(options_.bundle)) {
      events += activity.events;
      busy |= activity.is_busy();
    }
    if (std::exchange(events_, events) != events) {
      since_progress_ = {};
      when_stuck_.clear();
    }
    if (busy && since_progress_.seconds() > kLongSeconds && when_stuck_.empty()) tell();
    if (!options_.timeout) return busy && since_progress_.seconds() > kUnaskedLimit;
    return since_progress_.seconds() > *options_.timeout + (busy ? 0 : kStartUpSeconds);
  }

  /// For a program that the user has stopped: whether it was in a step that they had been told of.
  /// Its bundle is then made to show that step again.
  [[nodiscard]] bool take_as_hang() const {
    for (const auto& [file, activity] : when_stuck_) write_file(file, activity);
    return !when_stuck_.empty();
  }

 private:
  static constexpr double kLongSeconds = 90;

  void tell() {
    for (const auto& entry : fs::directory_iterator(options_.bundle / "activity"))
      when_stuck_[entry.path()] = read_file(entry.path());
    if (!options_.command.log.empty()) return;
    std::vector<std::string> warnings;
    const Snapshots snapshots = read_snapshots(options_.bundle, warnings);
    const Frame* caller = snapshots.empty() ? nullptr : users_frame(snapshots.back().stack);
    say(fmt::format(
        "one compile or compiled call has taken {:.0f} s so far{}. If it never ends, "
        "Ctrl-C stops the program and reduces that as a hang",
        kLongSeconds,
        caller == nullptr ? ""
                          : fmt::format(". The last to begin compiling is the call at {}:{}",
                                        caller->file, caller->line)));
  }

  const CaptureOptions& options_;
  std::map<fs::path, std::string> when_stuck_;
  std::int64_t events_ = -1;
  Stopwatch since_progress_;
  Stopwatch since_look_;
};

/// Tells the user of a compile that has failed in a program which goes on.
class FailureWatch {
 public:
  explicit FailureWatch(const CaptureOptions& options) : options_(options) {}

  void look() {
    // A program that is about to end has ended by the next look.
    constexpr double kSecondsBetweenLooks = 1;
    if (has_told_ || !options_.command.log.empty() || since_look_.seconds() < kSecondsBetweenLooks)
      return;
    since_look_ = {};
    std::error_code ignored;
    const auto changed = fs::last_write_time(options_.bundle / "snapshots", ignored);
    if (std::exchange(changed_, changed) == changed && !has_seen_) return;
    std::vector<std::string> warnings;
    const Snapshots snapshots = read_snapshots(options_.bundle, warnings);
    const auto found = std::ranges::find_if(snapshots, [](const Snapshot& snapshot) {
      const auto& error = snapshot.error;
      return error && error->from_compiler && !error->uncaught && error->test.empty();
    });
    has_told_ = std::exchange(has_seen_, found != snapshots.end()) && has_seen_;
    if (has_told_)
      say(
          fmt::format("a compiled call has failed, and is saved: {}. If the program goes on, "
                      "Ctrl-C stops it and reduces that",
                      shorten(found->error->verdict.summary(), 160)));
  }

 private:
  const CaptureOptions& options_;
  Stopwatch since_look_;
  fs::file_time_type changed_;
  bool has_seen_ = false;
  bool has_told_ = false;
};

std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Captured capture(const CaptureOptions& options, Workspace& workspace) {
  const auto endings = workspace.new_folder("endings");
  const auto bundle = fs::absolute(options.bundle);
  start_bundle(bundle, options.command.words);
  const auto began = nanoseconds_now();
  std::optional<WatchedCommand> command;
  command.emplace(options.command,
                  Environment{{"FXREDUCE_ENDING", endings},
                              {"FXREDUCE_CAPTURE", bundle},
                              {"FXREDUCE_CAPTURE_CALL", std::to_string(options.call)},
                              {"FXREDUCE_COMPARE",
                               options.tolerance ? fmt::format("{}", *options.tolerance) : ""}},
                  std::vector<std::string>{bundle}, workspace);
  HangWatch watch(options);
  FailureWatch failures(options);
  // A program that has been asked to end may take as long as it needs to save.
  while (!command->poll() &&
         (command->was_interrupted() || !(watch.has_hung() || command->is_overdue()))) {
    failures.look();
    pause_briefly();
  }
  const bool hangs = command->was_interrupted() && watch.take_as_hang();
  const bool timed_out = hangs || !command->poll();
  const Exit exit = timed_out ? Exit{} : command->poll().value();
  const pid_t started = command->pid();
  const bool interrupted = command->was_interrupted() && !hangs;
  command.reset();

  Captured captured{
      .exit = {.timed_out = true, .limit = options.timeout.value_or(0)},
      .run = read_program_run(endings, {.exit = exit, .timed_out = timed_out}, started)};
  if (timed_out) captured.run.verdict.message = "no result";
  if (!timed_out)
    captured.exit = {.exit_code = exit.code,
                     .signal = exit.signal == 0 ? "" : signal_name(exit.signal)};
  captured.run.compiled |= has_graphs(bundle);
  captured.run.interrupted = interrupted;
  captured.run.time = {began, nanoseconds_now()};
  captured.exit.program = encode(captured.run);
  finish_bundle(bundle, captured.exit);
  return captured;
}

}  // namespace fxr
