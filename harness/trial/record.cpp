#include "harness/trial/record.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "harness/formats/bundle.hpp"
#include "harness/trial/snapshots.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

/// Whether a process is in the compiler or in a graph, and gets no further.
bool is_stuck(const fs::path& folder, double hang_seconds) {
  const auto before = read_activity(folder);
  if (std::ranges::none_of(before, &Activity::is_busy)) return false;
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return std::ranges::any_of(read_activity(folder), [&](const Activity& now) {
    const auto then = std::ranges::find(before, now.process, &Activity::process);
    return now.is_busy() && then != before.end() && then->events == now.events &&
           static_cast<double>(std::time(nullptr) - now.time) > hang_seconds;
  });
}

}  // namespace

void open_record(const fs::path& folder) {
  make_directory(folder);
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid())
    throw InputError(folder, "belongs to another user; name a new folder inside it");
  if (!is_record(folder)) {
    // Another rank may be starting it at this moment.
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (!entry.path().filename().native().starts_with(".") && !is_record(folder))
        throw InputError(folder, "is not empty, and is not a record; name a new folder");
    }
    fs::permissions(folder, fs::perms::owner_all);
  }
  start_record(folder);
}

ProgramRun recorded_run(const fs::path& folder, double hang_seconds) {
  const auto processes = folder / "processes";
  // Nobody has seen its exit status, so it has failed if one of its processes says so.
  ProgramRun run = read_program_run(processes, {.exit = {.code = 1}});
  if (run.verdict.exception == "SystemExit") {
    run = read_program_run(processes, {.timed_out = is_stuck(folder, hang_seconds)});
  }
  run.is_record = run.compiled = true;
  run.interrupted = run.verdict.exception == "KeyboardInterrupt";
  return run;
}

}  // namespace fxr
