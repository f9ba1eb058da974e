#pragma once

#include "minifier/graph/culprit.hpp"
#include "minifier/plan/plan.hpp"
#include "minifier/source/program.hpp"
#include "minifier/steps/real_run.hpp"

/// The steps that the plan chooses from. Each is a function in a file of its own, with a row in
/// table.cpp. It is given what is known, and returns what it has found.
namespace fxr {

struct StepResult {
  plan::StepEnd end;
  Result result{};
  std::shared_ptr<ConfinedProgram> diagnosed{};
};

struct StepInput {
  plan::Step step;
  const MinifyInput& input;
  const Observed& real;
  const plan::ProgramFacts& facts;
  const std::map<plan::Step, StepResult>& earlier;
  const Result& best;  ///< not `reduced` if there is no repro yet
  Task& task;

  /// Null unless the program has been diagnosed.
  [[nodiscard]] ConfinedProgram* diagnosed() const;
  /// How an earlier step ended, if it was taken and ended in that way.
  template <typename End>
  [[nodiscard]] const End* ended(plan::Step other) const {
    return earlier.contains(other) ? std::get_if<End>(&earlier.at(other).end) : nullptr;
  }
};

struct StepRow {
  plan::Step step;
  std::string_view name;
  StepResult (*take)(const StepInput&);
  /// It runs the program again. If that throws Unavailable, the step ends as CannotRun.
  bool reruns = false;
};

const StepRow& row_of(plan::Step step);

/// How a reduction has ended, as a step's result.
StepResult of_reduction(Result result);
/// The same for a graph that gives a wrong result. That explains a test's check only if the test
/// passes without the guilty part, since one graph may have several wrong results.
StepResult of_wrong_graph(Result result, const StepInput& in);
/// The same for source, which may follow a graph that has the same failure.
StepResult of_source(Result result, const StepInput& in);

/// Which graphs of `observed` a step is after, and which of their failures.
WantedFailure wanted_by(plan::Step step, const Observed& observed,
                        const ConfinedProgram* diagnosed);

StepResult reduce_graph(const StepInput& in);
StepResult diagnose_snapshot(const StepInput& in);
StepResult reduce_snapshot(const StepInput& in);
StepResult reduce_later_call(const StepInput& in);
StepResult compare_calls(const StepInput& in);
StepResult diagnose_program(const StepInput& in);
StepResult reduce_calls(const StepInput& in);
StepResult reduce_source(const StepInput& in);
StepResult compare_whole_calls(const StepInput& in);
StepResult reduce_symptom(const StepInput& in);
StepResult find_stale_reads(const StepInput& in);
StepResult find_nan_origin(const StepInput& in);
StepResult look_for_workaround(const StepInput& in);
StepResult look_for_fixes(const StepInput& in);

StepResult report_repro(const StepInput& in);
StepResult report_own_error(const StepInput& in);
StepResult report_pass(const StepInput& in);
StepResult report_no_match(const StepInput& in);
StepResult report_cannot_run(const StepInput& in);
StepResult report_interrupted(const StepInput& in);

/// Runs the command confined under `check`, and reduces its first stale read if it has one.
Result minify_first_stale_read(const MinifyInput& input, Task& task);

}  // namespace fxr
