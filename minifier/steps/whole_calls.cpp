#include <fmt/format.h>

#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/blame.hpp"
#include "minifier/source/diagnose.hpp"
#include "minifier/source/reduce.hpp"
#include "minifier/source/replay.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// The saved call of the graph that has been found wrong, or else the whole program.
std::unique_ptr<ConfinedProgram> program_for(const StepInput& in) {
  const auto replays = replays_of({in.best.snapshot}, false, in.real.snapshots);
  if (replays.empty())
    return std::make_unique<ConfinedProgram>(in.real.run, in.facts.cuda_graphs, in.task);
  Workspace& workspace = in.task.installation.workspace();
  const auto text = program_of(replays[0], SourceTree(in.real.snapshots, workspace));
  auto call = std::make_unique<ConfinedProgram>(
      as_a_run(text, replays[0], in.real.run, {}, workspace), in.facts.cuda_graphs, in.task);
  call->is_replay = true;
  return call;
}

/// Makes the difference that a comparing run has found a failure of the program itself.
class CheckWriter {
 public:
  CheckWriter(ConfinedProgram& program, SourceRequest comparing, double limit)
      : program_(program), comparing_(std::move(comparing)), limit_(limit) {}

  /// Returns whether the program now fails a check.
  bool add_check(const Verdict& compared) {
    const Source whole = program_.source;
    if (!program_.is_replay && takes_check(whole, compared)) return true;
    // The call is made by a library, or from another file.
    const Surveys surveys = survey(whole, comparing_, program_.jobs, limit_);
    for (const bool minimal : {true, false}) {
      for (const auto& lift : propose_lifted(whole, surveys, minimal, program_.jobs, limit_)) {
        const Source lifted = lift.make().value();
        if (takes_check(lifted, program_.jobs.run(lifted, comparing_, limit_).verdict)) return true;
      }
    }
    return false;
  }

 private:
  bool takes_check(const Source& source, const Verdict& compared) {
    for (const std::string text : compared.answer.value("checked", Json::array())) {
      program_.source = source.with_text(text);
      const Verdict verdict = program_.run({});
      if (!is_check(verdict) || same_failure(verdict, uncompiled_up_to(compared))) continue;
      program_.real.verdict = verdict;
      program_.is_replay = false;
      return true;
    }
    return false;
  }

  Verdict uncompiled_up_to(const Verdict& compared) {
    // One form of the check makes each call twice.
    program_.jobs.stop = {.call = 2 * compared.answer.at("call").get<std::size_t>()};
    Verdict verdict = program_.run({.backend = SourceRequest::kUncompiled});
    program_.jobs.stop.reset();
    return verdict;
  }

  ConfinedProgram& program_;
  SourceRequest comparing_;
  double limit_;
};

std::string account_of(const Json& found) {
  std::vector<std::string> gaps;
  const Json left_out = found.value("left_out", Json::object());
  for (const auto& [why, count] : left_out.items())
    gaps.push_back(fmt::format("{}, since {}", plural(count.get<std::size_t>(), "call"), why));
  const auto agreed = fmt::format(
      "In a confined run, {} gave the same results, arguments and module state as uncompiled.",
      plural(found.value("compared", 0U), "whole call"));
  return gaps.empty()
             ? agreed
             : fmt::format("{} This is no all-clear. Not compared: {}.", agreed, join(gaps, "; "));
}

}  // namespace

/// Compares each compiled call with the uncompiled one, and reduces the source of one that differs.
StepResult compare_whole_calls(const StepInput& in) {
  constexpr double kSecondsOfComparing = 120;
  say("running it confined, to compare whole calls with uncompiled ones");
  const auto program = program_for(in);
  const SourceRequest comparing{.call_tolerance =
                                    in.task.settings.tolerance.value_or(Accuracy{}.tolerance)};
  const double limit = 2 * program->limit() + kSecondsOfComparing;
  const Verdict compared = program->jobs.run(program->source, comparing, limit).verdict;
  if (compared.outcome == Outcome::Pass)
    return {plan::NotReproduced{}, {.notes = {account_of(compared.answer)}}};
  if (compared.outcome != Outcome::Mismatch)
    return {plan::CannotRun{"confined, it gives " + compared.summary()}};

  const auto found = fmt::format("Call {} of compiled code {}.", compared.answer.value("call", 0),
                                 compared.message);
  say(found);
  if (!CheckWriter(*program, comparing, limit).add_check(compared) || find_own_error(*program))
    return {plan::Diagnosed{}, {.notes = {found}}};
  find_stage_and_cure(*program);
  Result result = minify_source(*program);
  if (!result.reduced) return {plan::Diagnosed{}, {.notes = {found}}};
  result.notes.push_back(found);
  result.fields["whole_calls"] = true;
  return of_source(std::move(result), in);
}

}  // namespace fxr
