#include "minifier/symptoms/trials.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/start.hpp"

namespace fxr {
namespace {

constexpr double kLeastBudget = 120;
constexpr double kFirstLimit = 600;
constexpr double kRuns = 30;
/// How many more compiled calls a program makes, after the last symptom, before it is stopped.
constexpr std::size_t kCallsBeyond = 20;

std::string gives(const Verdict& verdict) { return "it gives " + shorten(verdict.summary(), 100); }

}  // namespace

FixTrials::FixTrials(const FixInput& input, const SourceTree& tree, Parser& parser, Task& task)
    : budget_(task.settings.workaround_budget.value_or(kFirstLimit)), limit_(budget_) {
  const auto replays = replays_of({input.occurrence.snapshot}, false, input.snapshots);
  std::string why_no_program = "its files are not as they were when it ran";
  if (tree.root().empty()) {
    try {
      require_rerun(input.run);
      bench_.emplace(input.run, CallPosition{input.last_call + kCallsBeyond}, parser, task);
      in_program = start_with_bench(input.occurrence);
      why_no_program = "confined, it does not have the symptom";
    } catch (const Unavailable& cause) {
      why_no_program = cause.what();
    }
  }
  if (!replays.empty()) call_.emplace(replays.front(), tree, input.run, parser, task);
  if (!in_program && call_) bench_.emplace(replays.back(), tree, input.run, parser, task);
  if (!in_program && !(call_ && start_with_bench(input.occurrence)))
    throw Unavailable("no saved call has the symptom, and as for the program, " + why_no_program);
  limit_ = std::max(kLeastBudget / 2, 4 * before.run.seconds);
  if (!task.settings.workaround_budget)
    budget_ = clock_.seconds() + std::max(kLeastBudget, kRuns * quickly_before.run.seconds);
}

bool FixTrials::start_with_bench(const Occurrence& occurrence) {
  const Ticket own = bench_->measure({}, {.allows_breaks = true}, limit());
  uncompiled_ = bench_->fingerprint({}, limit());
  quickly_before = before = Figures(bench_->wait(own));
  allows_breaks = before.run.answer.value("fullgraph", false);
  if (before.places_with(occurrence.symptom) == 0 || uncompiled_.outcome != Outcome::Pass)
    return false;
  if (before.run.answer.value("uses_inductor", false)) {
    quick_ = "aot_eager";
    quickly_before = measure_quickly({});
    if (quickly_before.places_with(occurrence.symptom) == 0) {
      quick_.clear();
      quickly_before = before;
    }
  }
  if (quickly_before.run.outcome == Outcome::Pass && !why_wrong(quickly_before).empty())
    throw Unavailable("even with no change, it computes other values than it does uncompiled");
  return true;
}

Figures FixTrials::measure(const ReadyChange& change) {
  return Figures(bench_->wait(bench_->measure(change, {.allows_breaks = allows_breaks}, limit())));
}

std::string FixTrials::why_wrong(const Figures& figures) const {
  if (figures.run.outcome != Outcome::Pass) return gives(figures.run);
  return why_results_change({}, uncompiled_, figures.run);
}

std::string FixTrials::why_other_branch_is_wrong(const ReadyChange& before_it,
                                                 const ReadyChange& after, bool raises) {
  const Ticket compiled = start_quickly(after);
  const Verdict expected = bench_->fingerprint(before_it, limit());
  const Verdict seen = bench_->wait(compiled);
  if (raises) return expected.failed() && seen.failed() ? "" : "its error no longer comes";
  const auto why = why_results_change({}, expected, seen);
  return why.empty() ? "" : "with the other branch taken, " + why;
}

std::string FixTrials::why_not_as_written(ReadyChange patch) {
  if (!in_program || (patch.amendment.opening.empty() && !allows_breaks)) return "";
  patch.amendment.opening.clear();
  const Figures figures(bench_->wait(bench_->measure(patch, {.backend = quick_}, limit())));
  if (figures.run.outcome != Outcome::Pass) return gives(figures.run);
  return figures.improves_on(quickly_before)
             ? ""
             : "its settings do not reach the compiler from the start of the script";
}

std::string FixTrials::why_not_offered(const ReadyChange& change, Figures& figures) {
  if (figures.run.outcome != Outcome::Pass) return gives(figures.run);
  // Inductor draws other random numbers, and then only the quick runs can be compared.
  if (why_wrong(before).empty() && !why_wrong(figures).empty()) return why_wrong(figures);
  // The machine may have been busier for one of the two, so both are timed again.
  if (figures.is_slower_than(before)) {
    before.step_seconds = measure({}).step_seconds;
    figures.step_seconds = measure(change).step_seconds;
  }
  if (figures.is_slower_than(before)) return "it makes a step slower";
  why_not_on_call = "none was saved";
  if (!call_) return "";
  const Verdict tested = call_->wait(call_->start(change, 0, limit()));
  why_not_on_call = tested.outcome == Outcome::Pass ? "" : gives(tested);
  if (!tested.failed()) return "";
  // A failure that the unchanged call has too says nothing about the change.
  const bool is_old = tested.outcome != Outcome::Mismatch &&
                      same_failure(call_->wait(call_->start({}, 0, limit())), tested);
  return is_old ? "" : "on the saved call " + gives(tested);
}

}  // namespace fxr
