#pragma once

#include "minifier/report/task.hpp"
#include "minifier/source/start.hpp"
#include "minifier/source/subject.hpp"

namespace fxr {

/// A user's program as one file that runs confined, and what has been learnt about its failure.
struct ConfinedProgram {
  /// Throws Unavailable if it cannot be run again here.
  ConfinedProgram(ProgramRun real_run, bool asks_for_cuda_graphs, Task& its_task);

  [[nodiscard]] Criteria& criteria() { return subject.runner().criteria; }
  [[nodiscard]] const std::optional<Cure>& cure() const { return subject.criteria().cure; }
  /// The time limit for a run of the whole of it.
  [[nodiscard]] double limit() const;
  Verdict run(const SourceRequest& request) { return jobs.run(source, request, limit()).verdict; }
  [[nodiscard]] TreePtr tree() { return parser.parse(source.text); }

  ProgramRun real;
  bool cuda_graphs;
  Task& task;
  Invocation invocation;
  Parser parser;
  Source source;
  std::size_t lines_before;
  ProgramJobs jobs;
  SourceSubject subject;

  /// It loads a snapshot, and so is of use as a repro only once it has been lifted.
  bool is_replay;
  std::string stage{};
  std::string guilty_line{};       ///< the user's, at which Dynamo stopped: `file:line: code`
  const Backend* asked = nullptr;  ///< what it names to torch.compile, if that is known
  bool flaky = false;
  bool draws = false;  ///< its compiled calls draw random numbers
  bool only_exports = false;
  bool packages = false;  ///< it gets as far as AOTInductor
};

/// The time limit for another run of a whole program.
double limit_for_rerun(const ProgramRun& real, const Rules& rules);

}  // namespace fxr
