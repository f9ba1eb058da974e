#pragma once

#include "harness/verdict/finished_job.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

/// One of a program's processes that has compiled.
struct HostProcess {
  std::string name;    ///< in the bundle
  std::string rank{};  ///< empty if it is none
  std::size_t ranks = 1;
  bool has_ended = false;
  std::optional<Verdict> crash{};
};

/// One run of a user's program. Of one with several processes, this is about the one at fault.
struct ProgramRun {
  Verdict verdict{};
  std::vector<std::string> argv{};  ///< the interpreter's; empty if no Python ran
  fs::path cwd{};
  Environment env{};
  /// Whether some other program started the Python that this is about, or no Python was seen.
  bool launched = false;
  bool compiled = true;      ///< false only if it is known never to have compiled or exported
  bool cuda = true;          ///< false only if it is known never to have used a GPU
  bool interrupted = false;  ///< the user asked it to end
  std::pair<std::int64_t, std::int64_t> time{};  ///< its start and end, in nanoseconds since 1970
  std::string process{};                         ///< its name in the bundle
  fs::path python{};                             ///< that has compiled
  std::vector<HostProcess> processes{};
  bool is_record = false;  ///< fxreduce did not start it, and knows only some of its variables
  /// The name of the test that it stands for. Its script loads that test's snapshot.
  std::string test{};

  /// Null if there is none of that name.
  [[nodiscard]] const HostProcess* find_process(const std::string& name) const;
  [[nodiscard]] double seconds() const {
    return static_cast<double>(time.second - time.first) / 1e9;
  }
};

/// Reads what the worker's hooks/ending.py left in `folder`. `whole` is how the command ended, and
/// `started` is the process that it was, if that is known.
ProgramRun read_program_run(const fs::path& folder, FinishedJob whole, pid_t started = 0);

/// Why Python may have run unseen, if that could be why nothing was seen to compile. Otherwise "".
std::string why_unseen(const ProgramRun& end);

/// The stored form has no environment, which may hold secrets.
Json encode(const ProgramRun& end);
/// Nothing for what is not that form.
std::optional<ProgramRun> decode_program_run(const Json& json);

/// The variables that it had and that fxreduce itself has not.
Environment launchers_variables(const ProgramRun& end);

/// `file:line: code` of the innermost frame that is the user's own, or "".
std::string users_line(const Verdict& verdict);

}  // namespace fxr
