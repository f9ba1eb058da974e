#include <fmt/format.h>

#include "minifier/steps/step.hpp"
#include "minifier/steps/symptom.hpp"

/// The last steps, which run nothing. Each puts what is known into the words of a result.
namespace fxr {
namespace {

StepResult with_handled_errors(Result result, const StepInput& in) {
  std::set<std::string> handled;
  for (const Snapshot& snapshot : in.real.snapshots) {
    if (snapshot.error && snapshot.error->from_compiler &&
        !one_of(snapshot.error->verdict.exception,
                {result.progress.verdict.exception, in.real.run.verdict.exception}))
      handled.insert(snapshot.error->verdict.exception);
  }
  if (in.ended<plan::OwnError>(plan::Step::Snapshot) != nullptr && !in.facts.call_is_end) {
    result.notes.push_back(fmt::format(
        "A compiled call raised an error that the program handled. It fails uncompiled too: {}",
        in.real.failed_calls[0].verdict.summary()));
    for (const FailedCall& call : in.real.failed_calls) handled.erase(call.verdict.exception);
  }
  if (!handled.empty()) {
    result.notes.push_back(fmt::format(
        "Compiled code also raised {}, which the program handled or expected. --match with that "
        "name reduces it.",
        fmt::join(handled, " and ")));
  }
  return {plan::Noted{}, std::move(result)};
}

std::string evidence_of_pass(const StepInput& in) {
  if (!in.facts.compiled)
    return "The program never compiles anything: it makes no call of torch.compile or torch.export "
           "that takes effect.";
  std::int64_t calls = 0;
  double gap = 0;
  for (const auto& activity : read_activity(in.real.bundle)) {
    calls += activity.compared;
    gap = std::max(gap, activity.gap);
  }
  const auto opening = fmt::format("The program {}. Of its {}, ",
                                   in.real.run.is_record ? "has not failed so far" : "did not fail",
                                   plural(in.real.graphs.entries.size(), "captured graph"));
  if (in.facts.seen_wrong)
    return opening + "one had a call that differed from eager, but not when it ran alone.";
  if (calls > 0)
    return fmt::format("{}{} agreed with eager; the largest difference is {:.2g}.", opening,
                       plural(calls, "call"), gap);
  return opening +
         (in.task.settings.compares()
              ? "no call could be compared with eager as it ran."
              : "none was compared with eager. To look for wrong results, pass --accuracy.");
}

std::string why_nothing_is_known(const StepInput& in) {
  const ProgramRun& run = in.real.run;
  if (const auto unseen = why_unseen(run); !unseen.empty() && in.input.already_raised.empty())
    return "No Python was seen to compile anything. " + unseen;
  if (run.verdict.outcome == Outcome::Unsupported) {
    return in.input.already_raised.empty()
               ? "The program fails because of this machine, not because of a bug: " +
                     run.verdict.message
               : run.verdict.message;
  }
  if (const auto* cannot = in.ended<plan::CannotRun>(plan::Step::Symptom))
    return fmt::format("The program has the symptom, but it cannot be reduced: {}.", cannot->cause);
  if (in.ended<plan::Diagnosed>(plan::Step::WholeCalls) != nullptr)
    return in.earlier.at(plan::Step::WholeCalls).result.notes.at(0) +
           " No script could be written that shows it.";
  const auto* replayed = in.ended<plan::CannotRun>(plan::Step::Snapshot);
  const auto of_call =
      replayed == nullptr ? "" : " The saved call cannot show it either: " + replayed->cause + ".";
  if (in.facts.failed_call && !in.facts.call_is_end && (!run.verdict.failed() || run.interrupted))
    return fmt::format("A compiled call has failed with {}. No graph shows that.{}",
                       in.real.failed_calls[0].verdict.summary(), of_call);
  if (!run.verdict.failed())
    return "The program did not fail, and none of its graphs could be saved: " +
           in.real.graphs.warnings.back();
  const auto* cannot = in.ended<plan::CannotRun>(plan::Step::Diagnose);
  if (cannot == nullptr) cannot = in.ended<plan::CannotRun>(plan::Step::Source);
  return fmt::format("The program fails with {}. No graph shows that, and {}.{}",
                     run.verdict.summary(),
                     cannot == nullptr ? "its source was not reduced" : cannot->cause, of_call);
}

}  // namespace

StepResult report_repro(const StepInput& in) {
  Result result = in.best;
  if (!result.progress.complete && in.task.rules.out_of_time())
    result.notes.emplace_back(
        "--budget ran out before the search had ended. To go on, run it again with --resume.");
  if (const auto* cannot = in.ended<plan::CannotRun>(plan::Step::Diagnose);
      cannot != nullptr && result.subject == "graph" && !in.facts.call_is_end) {
    result.notes.push_back(fmt::format(
        "Whether this is why the program failed was not checked, since {}.", cannot->cause));
  }
  return with_handled_errors(std::move(result), in);
}

StepResult report_own_error(const StepInput& in) {
  const bool by_call =
      in.facts.call_is_end && in.ended<plan::OwnError>(plan::Step::Snapshot) != nullptr;
  const auto step = by_call ? plan::Step::Snapshot : plan::Step::Diagnose;
  const auto* own = in.ended<plan::OwnError>(step);
  Verdict verdict =
      own != nullptr ? in.earlier.at(step).result.progress.verdict : in.real.run.verdict;
  std::string reason = "The program fails before it compiles anything, so the error is its own:";
  if (one_of(verdict.exception, {"SyntaxError", "IndentationError", "TabError"}))
    reason = "The program has a syntax error, so it never compiles anything.";
  const auto line = users_line(verdict);
  const auto note =
      fmt::format("{} {}{}{}{}", own != nullptr ? own->reason : reason,
                  verdict.signal + verdict.exception, verdict.message.empty() ? "" : ": ",
                  shorten(first_line(verdict.message), 300), line.empty() ? "" : "\n  at " + line);
  verdict.outcome = Outcome::Invalid;
  return with_handled_errors(
      {.subject = "source", .progress = {.verdict = verdict}, .notes = {note}}, in);
}

StepResult report_pass(const StepInput& in) {
  Result result{.notes = {evidence_of_pass(in)}};
  for (const auto& [step, found] : in.earlier) {
    const auto* cannot = std::get_if<plan::CannotRun>(&found.end);
    if (step == plan::Step::WholeCalls) {
      result.notes.push_back(cannot == nullptr ? found.result.notes.at(0)
                                               : "This is no all-clear. Only graphs were compared, "
                                                 "and not whole calls, since " +
                                                     cannot->cause + ".");
    } else if (cannot != nullptr) {
      result.notes.push_back(
          fmt::format("The step \"{}\" could not be run: {}", row_of(step).name, cannot->cause));
    }
  }
  list_symptoms(in.real, in.input, in.task.folder.path(), result);
  return with_handled_errors(std::move(result), in);
}

StepResult report_no_match(const StepInput& in) {
  const Verdict& verdict = in.real.run.verdict;
  const auto note = in.facts.matches
                        ? "The failure is not the one that --test, --match or --check-str asks for."
                        : "The failure does not match --match or --check-str: " + verdict.summary();
  return with_handled_errors({.progress = {.verdict = verdict}, .notes = {note}}, in);
}

StepResult report_cannot_run(const StepInput& in) {
  const auto why = why_nothing_is_known(in);
  return {plan::Noted{},
          {.subject = "source",
           .progress = {.verdict = {.outcome = Outcome::Unsupported, .message = why}},
           .notes = {why}}};
}

StepResult report_interrupted(const StepInput& in) {
  Result result{.notes = {fmt::format("The program was interrupted, and none of its {} had failed "
                                      "by then. If it had hung, pass "
                                      "--timeout.",
                                      plural(in.real.graphs.entries.size(), "captured graph"))}};
  result.interrupted = true;
  list_symptoms(in.real, in.input, in.task.folder.path(), result);
  return with_handled_errors(std::move(result), in);
}

}  // namespace fxr
