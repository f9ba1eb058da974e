#include "minifier/workaround/tests.hpp"

#include <fmt/format.h>

#include "harness/verdict/classify.hpp"
#include "harness/verdict/run_in_order.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/start.hpp"

namespace fxr {
namespace {

constexpr double kLeastBudget = 120;
constexpr double kLeastLimit = 60;
/// With no budget from the user, the first runs get this long, and the rest as long as ten of them.
constexpr double kFirstBudget = 600;
constexpr int kBudgetRuns = 10;
/// How often a flaky failure is given to show itself.
constexpr int kRuns = 8;
/// How many more compiled calls a program makes, after the one that failed, before it is stopped.
constexpr std::size_t kCallsBeyond = 20;

bool is_another_bug(const Verdict& verdict) {
  return verdict.outcome == Outcome::Mismatch || verdict.outcome == Outcome::Crash ||
         (is_from_compiler(verdict) && !is_unsupported_code(verdict));
}

bool compiles(const Verdict& verdict) {
  return verdict.answer.value("exports", false) || verdict.answer.value("ops_run", 0) > 0;
}

}  // namespace

std::size_t Tested::ops_compiled() const {
  return on_call.answer.is_object() ? on_call.answer.value("ops_compiled", 0U) : 0;
}

WorkaroundTests::WorkaroundTests(const WorkaroundInput& input, const SourceTree& tree,
                                 Parser& parser, Task& task)
    : input_(input),
      parser_(parser),
      task_(task),
      budget_(task.settings.workaround_budget.value_or(kFirstBudget)),
      limit_(budget_) {
  if (!tree.root().empty()) why_no_program_ = "its files are not as they were when it ran";
  find_call(tree);
  if (!call_) {
    start_program();
    if (program_) survey_ = program_->survey({}, std::min(program_limit_, seconds_left()));
    if (!program_shows_the_bug())
      throw Unavailable(
          fmt::format("{}, and as for the whole program, {}", why_no_call_, why_no_program_));
  }
  const Verdict& traced = survey_.value().verdict;
  if (traced.outcome == Outcome::Pass) graphs_ = traced.answer.value("graphs", 0U);
  // Code that works runs for longer than code that fails.
  const double one_run = traced.seconds + (hangs() ? 0 : main_bench().failure.seconds);
  limit_ = hangs() ? task.rules.hang_limit + traced.seconds : std::max(kLeastLimit, 5 * one_run);
  if (!task.settings.workaround_budget)
    budget_ = clock_.seconds() + std::max({kLeastBudget, kBudgetRuns * one_run, 2 * limit_});
  kept_back_ = std::min(2 * one_run, seconds_left() / 3);
}

bool WorkaroundTests::hangs() const {
  return input_.reduced.progress.verdict.outcome == Outcome::Timeout;
}

/// Comparing results, and guard pages, bring out what the real run did not notice.
bool WorkaroundTests::is_the_bug(const Verdict& verdict) const {
  const auto is = [&](const Verdict& known) { return same_failure(known, verdict, Match::Cause); };
  return verdict.outcome == Outcome::Mismatch || verdict.is_memory_fault() ||
         is(input_.run.verdict) || is(input_.reduced.progress.verdict) ||
         (input_.call != nullptr && is(input_.call->verdict));
}

bool WorkaroundTests::shows_the_bug(Bench& bench, Ticket control, double limit) {
  const auto& rate = input_.reduced.progress.rate;
  bench.failure = bench.wait(control);
  int runs = 1;
  for (; rate && !bench.failure.failed() && runs < kRuns && seconds_left() > 0; ++runs)
    bench.failure = bench.wait(bench.start({}, runs, std::min(limit, seconds_left())));
  if (rate) runs_needed_ = std::max(3 * runs, verifying_runs(*rate));
  return is_the_bug(bench.failure);
}

void WorkaroundTests::find_call(const SourceTree& tree) {
  constexpr std::size_t kMostReplays = 3;
  const auto& id = input_.reduced.snapshot;
  if (const Snapshot* call = find_snapshot(input_.snapshots, id); call != nullptr && call->is_test)
    return;
  const bool backward = input_.call != nullptr && input_.call->in_backward;
  auto replays = replays_of(with_inner_calls(id, input_.snapshots), backward, input_.snapshots);
  replays.resize(std::min(replays.size(), kMostReplays));
  for (const Replay& replay : replays) {
    if (seconds_left() <= 0) break;
    Bench& bench = call_.emplace(replay_ = replay, tree, input_.run, parser_, task_);
    bench.guard_memory = input_.reduced.fields.value("guard_memory", false);
    const auto control = hangs() ? Ticket{} : bench.start({}, 0, limit());
    survey_ = bench.survey({}, limit());
    if (hangs()) bench.failure = input_.reduced.progress.verdict;
    if (hangs() || shows_the_bug(bench, control, limit())) {
      if (bench.failure.answer.is_object() && bench.failure.answer.value("ops", Json()).is_number())
        ops_ = bench.failure.answer.at("ops");
      return;
    }
    why_no_call_ =
        "made again, the saved call " +
        (bench.failure.outcome == Outcome::Pass ? "passes" : "gives " + bench.failure.summary());
  }
  call_.reset();
}

void WorkaroundTests::start_program() try {
  if (program_ || !why_no_program_.empty()) return;
  const ProgramRun& run = input_.run;
  require_rerun(run);
  const Snapshot* call = find_snapshot(input_.snapshots, input_.reduced.snapshot);
  if (call != nullptr && call->in_thread && (run.interrupted || run.is_record))
    throw Unavailable("it would wait for requests");
  const bool went_on = call != nullptr && (!run.verdict.failed() || run.interrupted);
  const double seconds = went_on && run.time.first > 0
                             ? static_cast<double>(call->time - run.time.first) / 1e9
                             : run.seconds();
  if (!hangs() && seconds > seconds_left())
    throw Unavailable(fmt::format(
        "it takes {:.0f} s, which is more than is left of --workaround-budget", seconds));
  program_limit_ = kLeastLimit + (hangs() ? task_.rules.hang_limit : 3 * seconds) +
                   (call_ ? 3 * call_->failure.seconds : 0);
  const std::size_t last = went_on ? call->number : input_.calls_made;
  std::optional<CallPosition> stop;
  // A program may catch the error, or hide it behind an exit status.
  const bool is_caught = call != nullptr && input_.call != nullptr && !input_.call->is_end;
  if (last > 0 && run.test.empty())
    stop = {.call = last + kCallsBeyond, .fails_in = is_caught ? call->number : 0};
  Bench& bench = program_.emplace(run, stop, parser_, task_);
  bench.guard_memory = input_.reduced.fields.value("guard_memory", false);
  bench.compares_calls = input_.reduced.fields.value("whole_calls", false);
  if (hangs()) bench.failure = run.verdict;
  if (!hangs()) control_ = bench.start({}, 0, std::min(program_limit_, seconds_left()));
} catch (const Unavailable& cause) {
  why_no_program_ = cause.what();
}

bool WorkaroundTests::program_shows_the_bug() {
  start_program();
  if (control_ && !shows_the_bug(*program_, *std::exchange(control_, {}), program_limit_)) {
    const Verdict& seen = program_->failure;
    why_no_program_ = seen.outcome == Outcome::Pass ? "it does not fail when it runs confined"
                                                    : "confined, it gives " + seen.summary();
  }
  return why_no_program_.empty();
}

Json WorkaroundTests::survey(const ReadyChange& change) {
  if (!change.patched.empty()) survey_ = main_bench().survey(change, limit());
  return survey_.value().found();
}

Tested WorkaroundTests::judge_on_call(ReadyChange change, const Verdict& verdict) {
  using enum Tested::Is;
  Tested tested{.change = std::move(change), .on_call = verdict};
  if (verdict.outcome == Outcome::Unsupported) throw Unavailable(verdict.message);
  if (verdict.outcome != Outcome::Pass) {
    if (same_failure(call_->failure, verdict)) return tested;
    tested.is = is_another_bug(verdict) && tested.change.amendment.risk == Amendment::Risk::None
                    ? ShowsAnotherBug
                    : Useless;
    tested.why = shorten(verdict.summary(), 100);
    return tested;
  }
  if (!compiles(verdict)) {
    // One op has nothing to be fused with, so it gains nothing from being compiled.
    if (ops_ == 1U) tested.is = Poor;
    tested.why = "nothing is compiled then";
    return tested;
  }
  constexpr std::size_t kFewOps = 8;
  const std::size_t kept = std::min(tested.ops_compiled(), ops_.value_or(0));
  const bool loses_much =
      ops_.value_or(0) - kept > std::max(kFewOps, kept) && !verdict.answer.value("exports", false);
  tested.is = loses_much ? Poor : Good;
  return tested;
}

Tested WorkaroundTests::judge_in_program(Tested tested, const Verdict& verdict) {
  using enum Tested::Is;
  const Amendment& change = tested.change.amendment;
  const bool was_tested = tested.is != Untested;
  const auto conclude = [&](Tested::Is is, std::string why) {
    (is == Useless ? tested.why : tested.unconfirmed) = std::move(why);
    tested.is = is;
    return tested;
  };
  const auto uncompiled = [&]() -> const Verdict& {
    if (!uncompiled_)
      uncompiled_ = program_->fingerprint({}, std::min(program_limit_, seconds_left()));
    return *uncompiled_;
  };
  if (verdict.outcome == Outcome::Unsupported && !was_tested) throw Unavailable(verdict.message);
  if (same_failure(program_->failure, verdict)) return conclude(Useless, "");
  if (verdict.outcome != Outcome::Pass) {
    const auto gives = shorten(verdict.summary(), 100);
    // What stops the program without the compiler too says nothing about the change.
    const bool is_stopped = verdict.outcome == Outcome::Timeout || !verdict.failed() ||
                            (!is_another_bug(verdict) && same_failure(uncompiled(), verdict));
    if (was_tested && is_stopped) return conclude(tested.is, "confined, it gives " + gives);
    if (was_tested && is_another_bug(verdict))
      return conclude(Poor, "it goes on to another failure: " + gives);
    if (is_stopped && verdict.outcome != Outcome::Timeout)
      throw Unavailable("confined, the program does not reach its end even uncompiled: it gives " +
                        gives);
    return conclude(Useless, gives);
  }
  if (!was_tested && !compiles(verdict)) return conclude(Useless, "nothing is compiled then");
  if (change.risk != Amendment::Risk::None && !was_tested) {
    const Verdict& before = uncompiled();
    const auto why = why_results_change(
        change, before,
        program_->fingerprint(tested.change, std::min(program_limit_, seconds_left())));
    if (!why.empty()) return conclude(Useless, why);
  }
  tested.in_program = verdict;
  return conclude(was_tested ? tested.is : Good, "");
}

bool WorkaroundTests::run(const Amendments& changes,
                          const std::function<ReadyChange(const Amendment&)>& prepare,
                          const std::function<bool(Tested)>& settles) {
  const auto try_on = [&](Bench& bench, bool is_call, const auto& judge) {
    Amendments chosen;
    std::ranges::copy_if(changes, std::back_inserter(chosen), [&](const Amendment& change) {
      return !call_ || change.reaches_call == is_call;
    });
    std::map<std::size_t, std::pair<ReadyChange, int>> started;
    const auto start_run = [&](std::size_t at) {
      auto& [change, runs] = started.at(at);
      return bench.start(change, runs++,
                         is_call || !call_ ? limit() : std::min(program_limit_, seconds_left()));
    };
    const auto start = [&](std::size_t at) -> std::optional<Ticket> {
      has_run_out_ |= seconds_left() <= 0;
      if (seconds_left() <= 0) return std::nullopt;
      task_.draft.progress.doing = "trying to " + chosen[at].what;
      started[at] = {prepare(chosen[at]), 0};
      return start_run(at);
    };
    const auto after_trial = [&](std::size_t at, const Verdict& verdict) -> AfterTrial {
      const bool works = verdict.outcome == Outcome::Pass && compiles(verdict);
      if (!works || started.at(at).second >= runs_needed_ || seconds_left() <= 0)
        return {.may_settle = works};
      return {.another = start_run(at)};
    };
    const auto settle = [&](std::size_t at, const Verdict& verdict) {
      const auto& [change, runs] = started.at(at);
      const bool was_cut_short =
          seconds_left() <= 0 && (verdict.outcome == Outcome::Timeout || runs < runs_needed_);
      has_run_out_ |= was_cut_short;
      return !was_cut_short && settles(judge(change, verdict));
    };
    return run_in_order(bench.jobs, {chosen.size(), start, settle, after_trial}).has_value();
  };
  const auto on_call = [&](const ReadyChange& change, const Verdict& verdict) {
    Tested tested = judge_on_call(change, verdict);
    if (tested.is < Tested::Is::Poor) return tested;
    start_program();
    std::optional<Ticket> confirming;
    if (why_no_program_.empty())
      confirming =
          program_->start(change, 0, std::min(program_limit_, std::max(seconds_left(), 1.0)));
    if (program_shows_the_bug())
      return judge_in_program(std::move(tested), program_->wait(confirming.value()));
    if (confirming) program_->jobs.cancel(*confirming);
    tested.unconfirmed = why_no_program_;
    return tested;
  };
  const auto in_program = [&](const ReadyChange& change, const Verdict& verdict) {
    return judge_in_program({Tested::Is::Untested, change}, verdict);
  };
  const auto needs_program = [&](const Amendment& change) {
    return !call_ || !change.reaches_call;
  };
  return (call_ && try_on(*call_, true, on_call)) ||
         (std::ranges::any_of(changes, needs_program) && program_shows_the_bug() &&
          try_on(*program_, false, in_program));
}

}  // namespace fxr
