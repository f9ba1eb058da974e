#include "harness/trial/capture.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <cmath>
#include <utility>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/config/settings.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {
namespace {

constexpr double kSecondsBetweenLooks = 0.25;
/// Importing torch comes before the first graph, and is no hang.
constexpr double kStartUpSeconds = 20;
/// A large model can take this long to compile.
constexpr double kUnaskedLimit = 6 * kDefaultTimeout;

std::string following(const std::string& python_path) {
  return (unpacked_workers() / "python/startup").string() +
         (python_path.empty() ? "" : ":" + python_path);
}

/// `env PYTHONPATH=src python app.py` would otherwise shake fxreduce off.
std::vector<std::string> still_followed(std::vector<std::string> command) {
  constexpr std::string_view kSetting = "PYTHONPATH=";
  if (fs::path(command[0]).filename() != "env") return command;
  for (auto word = command.begin() + 1; word != command.end() && contains(*word, "="); ++word) {
    if (word->starts_with(kSetting))
      *word = std::string(kSetting) + following(word->substr(kSetting.size()));
  }
  return command;
}

}  // namespace

std::vector<fs::path> files_named(const std::vector<std::string>& command, const fs::path& cwd) {
  std::vector<fs::path> files;
  for (const auto& word : command) {
    for (const auto& name :
         {word.substr(word.find('=') + 1), replace_all(word, ".", "/") + ".py"}) {
      if (is_file(cwd / name)) files.push_back(cwd / name);
    }
  }
  return files;
}

Environment watching(Environment env) {
  env["PYTHONPATH"] =
      following(env.contains("PYTHONPATH") ? env["PYTHONPATH"] : environment("PYTHONPATH"));
  return env;
}

std::unique_ptr<Process> start_watched(const CaptureOptions& options, Environment env,
                                       Workspace& workspace) {
  if (find_program(options.command.at(0)).empty())
    throw InputError(
        options.command[0],
        is_file(options.cwd / options.command[0]) && options.command[0].ends_with(".py")
            ? "give the whole command, as in: -- python " + shell_join(options.command)
            : "no such program");
  env.insert(options.env.begin(), options.env.end());
  const bool logged = !options.log.empty();
  const int out = logged ? -1 : STDERR_FILENO;
  return std::make_unique<Process>(Launch{.command = still_followed(options.command),
                                          .env = watching(std::move(env)),
                                          .cwd = options.cwd,
                                          .in = logged ? -1 : STDIN_FILENO,
                                          .out = out,
                                          .err = out,
                                          .log = options.log},
                                   workspace);
}

ProgramEnd run_plainly(const CaptureOptions& options, Workspace& workspace) {
  const auto endings = workspace.new_folder("endings");
  const auto process = start_watched(options, {{"FXREDUCE_ENDING", endings}}, workspace);
  const Stopwatch clock;
  while (!process->poll() && clock.seconds() < options.timeout.value_or(INFINITY)) pause_briefly();
  const auto exit = process->poll();
  return read_program_end(
      endings, {.exit = exit.value_or(Exit{}), .timed_out = !exit, .seconds = clock.seconds()});
}

Capture::Capture(CaptureOptions options, Workspace& workspace)
    : options_(std::move(options)), endings_(workspace.new_folder("endings")) {
  start_bundle(options_.bundle, options_.command);
  process_ = start_watched(
      options_,
      {{"FXREDUCE_ENDING", endings_},
       {"FXREDUCE_CAPTURE", fs::absolute(options_.bundle)},
       {"FXREDUCE_CAPTURE_CALL", std::to_string(options_.call)},
       {"FXREDUCE_COMPARE", options_.tolerance ? fmt::format("{}", *options_.tolerance) : ""}},
      workspace);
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
  const auto exit = process_->poll();
  if (!exit && !has_hung()) return std::nullopt;
  const pid_t started = process_->pid();
  process_.reset();
  Ending ending{.timed_out = !exit, .limit = options_.timeout.value_or(0)};
  if (exit)
    ending = {.exit_code = exit->code,
              .signal = exit->signal == 0 ? "" : signal_name(exit->signal)};
  end_ = read_program_end(endings_, {.exit = exit.value_or(Exit{}), .timed_out = !exit}, started);
  ending.program = encode(end_);
  finish_bundle(options_.bundle, ending);
  return ending;
}

Ending Capture::wait() {
  while (true) {
    if (const auto ending = poll()) return *ending;
    pause_briefly();
  }
}

}  // namespace fxr
