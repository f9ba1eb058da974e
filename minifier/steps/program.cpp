#include "minifier/steps/program.hpp"

#include <fmt/format.h>

#include "harness/verdict/classify.hpp"
#include "minifier/steps/facts.hpp"
#include "minifier/steps/failures.hpp"
#include "minifier/steps/head_start.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// The `outcome` and `detail` of a step's record.
struct InWords {
  using Words = std::pair<std::string, std::string>;

  Words operator()(const plan::Reduced& end) {
    return {"reduced", end.verified ? "verified" : "not verified"};
  }
  Words operator()(const plan::NotReproduced& /*end*/) { return {"not reproduced", ""}; }
  Words operator()(const plan::CannotRun& end) { return {"cannot run", end.cause}; }
  Words operator()(const plan::OwnError& /*end*/) { return {"own error", ""}; }
  Words operator()(const plan::Diagnosed& end) { return {"diagnosed", end.stage}; }
  Words operator()(const plan::Noted& /*end*/) { return {"done", ""}; }
};

/// Takes the plan's steps in turn. It alone decides what the result is.
class StepLoop {
 public:
  StepLoop(const MinifyInput& input, const Observed& real, Task& task)
      : input_(input),
        task_(task),
        real_(real),
        facts_(facts_of(real_, input, task.rules.filter)),
        request_(request_of(input, task)),
        ahead_(real_, facts_, request_, task) {
    const Verdict& verdict = real_.run.verdict;
    records_.push_back({"run", "only the real run says how the program fails", "done",
                        real_.run.interrupted ? "interrupted" : verdict.summary(),
                        real_.run.seconds()});
  }

  Result run() {
    plan::Step step{};
    do {
      const plan::Decision decision = plan::next_step(facts_, request_, history_);
      step = decision.step;
      take(decision);
    } while (!plan::is_last(step));
    Result result = with_additions(results_.at(step).result);
    result.steps = records_;
    return result;
  }

 private:
  /// The repro to show, without what has been added to it.
  [[nodiscard]] Result best() const {
    const plan::Attempt* attempt = plan::best_repro(history_);
    return attempt == nullptr ? Result{} : results_.at(attempt->step).result;
  }

  [[nodiscard]] Result with_additions(Result result) const {
    for (const auto& [step, end] : history_) {
      if (!plan::is_last(step) && std::holds_alternative<plan::Noted>(end))
        add_to(result, results_.at(step).result);
    }
    return result;
  }

  StepResult result_of(const StepRow& row) {
    // The last step's result gets the additions afterwards.
    const Result known = plan::is_last(row.step) ? best() : with_additions(best());
    try {
      return row.take({row.step, input_, real_, facts_, results_, known, task_});
    } catch (const Unavailable& cause) {
      // Once a reduction is under way, it is the machine that has failed, as when a disk is full.
      if (!row.reruns || task_.draft.reduced) throw;
      return {plan::CannotRun{cause.what()}};
    }
  }

  void take(const plan::Decision& decision) {
    const StepRow& row = row_of(decision.step);
    if (input_.verbose) say(fmt::format("step: {}, since {}", row.name, decision.why));
    const Stopwatch clock;
    ahead_.before(decision.step, history_);
    const StepResult& found = results_[row.step] = result_of(row);
    task_.take_draft();
    history_.push_back({row.step, found.end});
    const auto [outcome, detail] = std::visit(InWords{}, found.end);
    records_.push_back({std::string(row.name), decision.why, outcome, detail, clock.seconds()});
    if (input_.verbose)
      say(fmt::format("step: {}: {}{}{}", row.name, outcome, detail.empty() ? "" : ": ", detail));
    task_.publish(with_additions(best()));
  }

  const MinifyInput& input_;
  Task& task_;
  const Observed& real_;
  const plan::ProgramFacts facts_;
  const plan::Request request_;
  std::vector<plan::Attempt> history_;
  std::map<plan::Step, StepResult> results_;
  std::vector<StepRecord> records_;
  GraphsAhead ahead_;
};

/// Of the tests that have failed, takes the likeliest to be the compiler's. Nothing if that settles
/// nothing about the run.
std::optional<Result> minify_a_test(const MinifyInput& input, const Observed& real, Task& task) {
  if (real.tests.empty() || !input.symptom.empty()) return std::nullopt;
  const RunFailures failures(real, task.rules.filter);
  const auto& all = failures.all();
  const auto rank = [](const RunFailure& one) {
    return one.test == nullptr || !one.test->compiled ? 2 : static_cast<int>(is_check(one.verdict));
  };
  const auto chosen = std::ranges::min_element(all, {}, rank);
  if (chosen == all.end() || rank(*chosen) == 2) return std::nullopt;
  Result result = failures.minify(*chosen, input, task);
  if (all.size() > 1)
    result.notes.push_back(fmt::format("This is about {}, one of {}. --all takes each of them.",
                                       chosen->name, plural(all.size(), "failure")));
  const bool is_own = result.progress.verdict.outcome == Outcome::Invalid;
  return result.reduced || (is_own && task.rules.filter.is_empty()) ? std::optional(result)
                                                                    : std::nullopt;
}

}  // namespace

Result follow_plan(const MinifyInput& input, const Observed& real, Task& task) {
  return StepLoop(input, real, task).run();
}

Result minify_program(const MinifyInput& input, Task& task) {
  const Observed real = make_real_run(input, task);
  auto result = minify_a_test(input, real, task);
  if (!result) result = follow_plan(input, real, task);
  const bool is_of_use = result->reduced || !real.failed_calls.empty() ||
                         (real.run.verdict.failed() && !real.graphs.entries.empty());
  if (!is_of_use && !input.command.empty() && !task.settings.keep_bundle && task.has_begun()) {
    remove_bundle(real.bundle);
    task.folder.remove(kVariablesName);
  }
  return *result;
}

}  // namespace fxr
