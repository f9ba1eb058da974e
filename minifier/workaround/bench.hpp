#pragma once

#include "minifier/report/task.hpp"
#include "minifier/source/jobs.hpp"
#include "minifier/source/replay.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {

/// A change that is ready to be tested.
struct ReadyChange {
  Amendment amendment{};
  fs::path folder{};                             ///< with the changed copies and their patch
  std::map<std::string, std::string> patched{};  ///< files, and those copies
};

/// The folder that all the changed files lie in: `cwd`, if that will do, or one above the script.
fs::path root_for(const Amendment& change, const fs::path& cwd, const fs::path& script);
/// Writes the changed copies, and a patch that is applied in `root`.
ReadyChange make_ready(Amendment change, const fs::path& root, Parser& parser);

/// A way to run the user's code, confined, with a change: as a saved call, or as the whole program.
class Bench {
 public:
  /// The saved call, which is compared with its unchanged and uncompiled self.
  Bench(const Replay& replay, const SourceTree& tree, const ProgramRun& host, Parser& parser,
        Task& task);
  /// The program, each of whose graphs is compared with eager. It is stopped at `stop`.
  Bench(const ProgramRun& run, std::optional<CallPosition> stop, Parser& parser, Task& task);

  Ticket start(const ReadyChange& change, int seed, double limit);
  /// Uncompiled. The answer sums up what it has computed.
  Verdict fingerprint(const ReadyChange& change, double limit);
  /// The same, compiled as `request` says, with the figures of its compiles and steps.
  Ticket measure(const ReadyChange& change, SourceRequest request, double limit);
  /// Under Dynamo alone, to learn which lines it traces.
  ProgramJobs::Finished survey(const ReadyChange& change, double limit);
  Verdict wait(Ticket ticket) { return jobs.wait({&ticket, 1}).second; }

  ProgramJobs jobs;
  bool guard_memory = false;
  bool compares_calls = false;  ///< each with its uncompiled copy
  Verdict failure{};            ///< with no change

 private:
  [[nodiscard]] Source source_with(const Amendment& change) const;

  double tolerance_;
  /// The text that tests a change, and the one that only runs the code with it.
  std::function<std::string(const Amendment&)> testing_;
  std::function<std::string(const Amendment&)> running_;
};

/// A program that makes the call with the change's statements and options.
std::string program_with(const Amendment& change, const Replay& replay, const SourceTree& tree);

/// Why a change alters what the program computes, by the fingerprints without it and with it. It is
/// empty if it does not.
std::string why_results_change(const Amendment& change, const Verdict& before,
                               const Verdict& after);

}  // namespace fxr
