#include "minifier/plan/plan.hpp"

#include <random>
#include <set>

#include "support.hpp"

namespace fxr::plan {
namespace {

using enum Step;
using Path = std::vector<Step>;

/// The steps that the plan takes if they end as `ends` says. The others find nothing.
Path path_of(const ProgramFacts& facts, const std::map<Step, StepEnd>& ends = {},
             const Request& request = {}) {
  std::vector<Attempt> history;
  Path path;
  while (path.empty() || !is_last(path.back())) {
    path.push_back(next_step(facts, request, history).step);
    history.push_back(
        {path.back(), ends.contains(path.back()) ? ends.at(path.back()) : NotReproduced{}});
  }
  return path;
}

const StepEnd kVerified = Reduced{true};
const StepEnd kInInductor = Diagnosed{"Inductor"};
const StepEnd kInDynamo = Diagnosed{"Dynamo"};
const StepEnd kCannotRun = CannotRun{"no"};

const ProgramFacts kRaisesInGraph{.end = RunEnd::CompilerError,
                                  .has_graphs = true,
                                  .graph_in_use = true,
                                  .failed_call = true,
                                  .call_is_end = true,
                                  .raised_failure = true};
const ProgramFacts kFailsCheck{.end = RunEnd::Check, .has_graphs = true};
const ProgramFacts kGivesNan{
    .has_graphs = true, .called_again = true, .gave_nan = true, .kept_nan = true};

ProgramFacts random_facts(std::mt19937& random) {
  const auto coin = [&] { return random() % 2 == 0; };
  ProgramFacts facts{.end = static_cast<RunEnd>(random() % (static_cast<int>(RunEnd::Fatal) + 1)),
                     .matches = random() % 4 > 0,
                     .compiled = random() % 8 > 0,
                     .is_short = coin(),
                     .lost_graphs = coin()};
  facts.has_graphs = facts.compiled && random() % 4 > 0;
  for (bool* fact : {&facts.graph_in_use, &facts.raised_failure, &facts.lost_call,
                     &facts.called_again, &facts.gave_nan, &facts.kept_nan, &facts.compared,
                     &facts.seen_wrong, &facts.cuda_graphs, &facts.replays})
    *fact = facts.has_graphs && coin();
  const bool dies = facts.end == RunEnd::CompilerError || facts.end >= RunEnd::MemoryFault;
  facts.call_is_end = dies && facts.matches;
  facts.failed_call = facts.call_is_end || coin();
  facts.has_snapshot = facts.failed_call && coin();
  facts.has_symptom = facts.compiled && random() % 4 == 0;
  return facts;
}

/// Any way in which that step can end.
StepEnd random_end(Step step, std::mt19937& random) {
  std::vector<StepEnd> ends{kCannotRun, NotReproduced{}, Reduced{true}, Reduced{false}};
  if (step < Snapshot) ends.emplace_back(Reduced{true, 40, true});
  if (step == WholeCalls) ends.push_back(kInDynamo);
  if (step == Diagnose || step == Snapshot) ends = {kCannotRun, OwnError{}, kInDynamo, kInInductor};
  if (step == StaleReads) ends.emplace_back(Noted{});
  if (step >= NanOrigin) ends = {kCannotRun, NotReproduced{}, Noted{}};
  return ends[random() % ends.size()];
}

}  // namespace

// One test for each row of the table in docs/programs.md, in its order.

TEST_CASE("plan: a program that raises in the compiler, crashes or hangs") {
  for (const RunEnd end : {RunEnd::CompilerError, RunEnd::MemoryFault, RunEnd::Fatal}) {
    ProgramFacts facts = kRaisesInGraph;
    facts.end = end;
    CHECK(path_of(facts, {{FailingGraph, kVerified}}) ==
          Path{FailingGraph, Workaround, ReportRepro});
    CHECK(path_of(facts, {{Diagnose, kInInductor}, {Source, kVerified}}) ==
          Path{FailingGraph, Diagnose, Source, Workaround, ReportRepro});
    facts.lost_call = true;
    CHECK(path_of(facts, {{LaterCall, kVerified}}) ==
          Path{FailingGraph, LaterCall, Workaround, ReportRepro});
  }
}

TEST_CASE("plan: a program that fails a check of its own") {
  CHECK(path_of(kFailsCheck, {{Diagnose, kInInductor}, {WrongGraph, kVerified}}) ==
        Path{Diagnose, WrongGraph, Workaround, ReportRepro});
  ProgramFacts loop = kFailsCheck;
  loop.called_again = true;
  CHECK(path_of(loop, {{Diagnose, kInInductor}, {CompareCalls, kVerified}}) ==
        Path{Diagnose, CompareCalls, Workaround, ReportRepro});
  CHECK(path_of(loop, {{Diagnose, kInDynamo}, {Source, kVerified}}) ==
        Path{Diagnose, Source, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that fails after a NaN is not run again to find it") {
  ProgramFacts facts = kGivesNan;
  facts.end = RunEnd::Check;
  CHECK(path_of(facts, {{NanGraph, kVerified}}) == Path{NanGraph, Workaround, ReportRepro});
  CHECK(path_of(facts, {{Diagnose, OwnError{}}}) ==
        Path{NanGraph, Diagnose, NanOrigin, ReportOwnError});
}

TEST_CASE("plan: a program whose saved call shows what no graph does is not run again") {
  ProgramFacts facts = kRaisesInGraph;
  facts.has_snapshot = true;
  CHECK(path_of(facts, {{Snapshot, kInDynamo}, {SnapshotSource, kVerified}}) ==
        Path{FailingGraph, Snapshot, SnapshotSource, Workaround, ReportRepro});
  CHECK(path_of(facts, {{Snapshot, OwnError{}}}) == Path{FailingGraph, Snapshot, ReportOwnError});
  CHECK(path_of(facts, {{Snapshot, kCannotRun}, {Diagnose, kInDynamo}, {Source, kVerified}}) ==
        Path{FailingGraph, Snapshot, Diagnose, Source, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that hides or catches a compiler error") {
  for (const RunEnd end : {RunEnd::HiddenError, RunEnd::Well, RunEnd::Interrupted}) {
    const ProgramFacts facts{.end = end,
                             .has_graphs = true,
                             .failed_call = true,
                             .has_snapshot = true,
                             .raised_failure = true};
    CHECK(path_of(facts, {{FailingGraph, kVerified}}) ==
          Path{FailingGraph, Workaround, ReportRepro});
    CHECK(path_of(facts, {{Snapshot, kInDynamo}, {SnapshotSource, kVerified}}) ==
          Path{FailingGraph, Snapshot, SnapshotSource, Workaround, ReportRepro});
    CHECK(path_of(facts, {{Snapshot, kCannotRun}, {Diagnose, kCannotRun}}).back() ==
          ReportCannotRun);
  }
  CHECK(path_of({.failed_call = true, .has_snapshot = true}, {{Snapshot, OwnError{}}}) ==
        Path{Snapshot, ReportPass});
}

TEST_CASE("plan: a program that breaks the graph under fullgraph") {
  CHECK(path_of({.end = RunEnd::CompilerError}, {{Diagnose, kInDynamo}, {Source, kVerified}}) ==
        Path{Diagnose, Source, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that only logs a graph break") {
  CHECK(path_of({.has_graphs = true, .has_symptom = true}, {{Symptom, kVerified}},
                {.filters = true, .guard_memory = false}) == Path{Symptom, Fixes, ReportRepro});
}

TEST_CASE("plan: a program that works but is slow") {
  const ProgramFacts slow{.has_graphs = true, .has_symptom = true};
  const Request asking{.wants_symptom = true};
  CHECK(path_of(slow, {{Symptom, kVerified}}, asking) == Path{Symptom, Fixes, ReportRepro});
  CHECK(path_of(slow, {{Symptom, kCannotRun}}, asking) == Path{Symptom, ReportCannotRun});
  CHECK(path_of({.has_graphs = true}, {}, asking) == Path{ReportPass});
  CHECK(path_of(kRaisesInGraph, {{FailingGraph, kVerified}}, asking) ==
        Path{FailingGraph, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that fails uncompiled too, or before it compiles") {
  CHECK(path_of(kFailsCheck, {{Diagnose, OwnError{}}}) == Path{Diagnose, ReportOwnError});
  CHECK(path_of({.end = RunEnd::Check, .compiled = false}) == Path{ReportOwnError});
  CHECK(path_of(kRaisesInGraph, {{FailingGraph, Reduced{false}}, {Diagnose, OwnError{}}}).back() ==
        ReportOwnError);
}

TEST_CASE("plan: a program that expects a compiler error in a test") {
  const ProgramFacts facts{.has_graphs = true, .graph_in_use = true};
  CHECK(path_of(facts) == Path{StrayWrite, ReportPass});
  CHECK(path_of(facts, {{AnyGraph, kVerified}}, {.filters = true}) ==
        Path{AnyGraph, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that ends well, though compiled code gave a NaN") {
  CHECK(path_of(kGivesNan, {{NanGraph, kVerified}}) == Path{NanGraph, Workaround, ReportRepro});
  CHECK(path_of(kGivesNan) == Path{NanGraph, CompareCalls, NanOrigin, ReportPass});
  CHECK(path_of(kGivesNan, {}, {.accuracy = Request::Accuracy::Off}) ==
        Path{StrayWrite, ReportPass});
}

TEST_CASE("plan: a program that reads an overwritten output of a CUDA graph") {
  CHECK(path_of({.has_graphs = true, .cuda_graphs = true}, {{StaleReads, kVerified}}) ==
        Path{StrayWrite, StaleReads, ReportRepro});
  const ProgramFacts raises{
      .end = RunEnd::StaleRead, .has_graphs = true, .cuda_graphs = true, .replays = true};
  CHECK(path_of(raises, {{Diagnose, kInInductor}, {Calls, kVerified}, {StaleReads, Noted{}}}) ==
        Path{Diagnose, Calls, StaleReads, Workaround, ReportRepro});
}

TEST_CASE("plan: a program that ends well") {
  CHECK(path_of({.has_graphs = true}) == Path{StrayWrite, ReportPass});
  CHECK(path_of({.has_graphs = true}, {}, {.accuracy = Request::Accuracy::On}) ==
        Path{WrongGraph, WholeCalls, ReportPass});
  CHECK(path_of({.compiled = false}) == Path{ReportPass});
  CHECK(path_of({.lost_graphs = true}) == Path{ReportCannotRun});
}

TEST_CASE("plan: a program that ends well, though a call differs from the uncompiled one") {
  const Request accuracy{.accuracy = Request::Accuracy::On};
  CHECK(path_of({.has_graphs = true}, {{WholeCalls, kVerified}}, accuracy) ==
        Path{WrongGraph, WholeCalls, Workaround, ReportRepro});
  CHECK(path_of({}, {{WholeCalls, kInDynamo}}, accuracy) == Path{WholeCalls, ReportCannotRun});
}

TEST_CASE("plan: source follows a graph whose repro is awkward, and the shorter one is taken") {
  const StepEnd awkward = Reduced{true, 40, true};
  ProgramFacts facts = kRaisesInGraph;
  facts.has_snapshot = true;
  CHECK(path_of(facts, {{FailingGraph, awkward}, {Snapshot, kInInductor}}) ==
        Path{FailingGraph, Snapshot, SnapshotSource, Workaround, ReportRepro});
  CHECK(path_of(facts, {{FailingGraph, awkward}, {Snapshot, OwnError{}}}) ==
        Path{FailingGraph, Snapshot, Workaround, ReportRepro});
  facts.is_short = true;
  CHECK(
      path_of(facts, {{FailingGraph, awkward}, {Snapshot, kCannotRun}, {Diagnose, kInInductor}}) ==
      Path{FailingGraph, Snapshot, Diagnose, Source, Workaround, ReportRepro});
  CHECK(path_of(kGivesNan, {{NanGraph, awkward}}) ==
        Path{NanGraph, WholeCalls, Workaround, ReportRepro});
  for (const auto& [source, best] : {std::pair{Reduced{true, 12}, Source},
                                     {Reduced{true, 41}, FailingGraph},
                                     {Reduced{false, 12}, FailingGraph}}) {
    const std::vector<Attempt> history{{FailingGraph, awkward}, {Source, source}};
    CHECK(best_repro(history)->step == best);
  }
}

TEST_CASE("plan: a program that is interrupted") {
  const ProgramFacts facts{.end = RunEnd::Interrupted, .has_graphs = true, .cuda_graphs = true};
  CHECK(path_of(facts) == Path{ReportInterrupted});
}

TEST_CASE("plan: a program that fails because of the machine") {
  CHECK(path_of({.end = RunEnd::CannotRun, .has_graphs = true}) == Path{ReportCannotRun});
}

TEST_CASE("plan: a program that cannot be run again") {
  CHECK(path_of(kRaisesInGraph, {{Diagnose, kCannotRun}}) ==
        Path{FailingGraph, Diagnose, ReportCannotRun});
  CHECK(path_of(kFailsCheck, {{Diagnose, kCannotRun}, {WrongGraph, kVerified}}) ==
        Path{Diagnose, WrongGraph, Workaround, ReportRepro});
}

TEST_CASE("plan: flags ask for a graph, or for another failure") {
  CHECK(path_of(kFailsCheck, {{AnyGraph, Reduced{false}}},
                {.wants_graph = true, .has_test = true}) == Path{AnyGraph, ReportRepro});
  ProgramFacts other = kFailsCheck;
  other.matches = false;
  CHECK(path_of(other, {}, {.filters = true}) == Path{AnyGraph, ReportNoMatch});
}

TEST_CASE("plan: it always ends, repeats no step, and blames nobody from a run that was not made") {
  std::mt19937 random(1);
  std::set<Step> ever_taken;
  for (int round = 0; round < 5000; ++round) {
    const ProgramFacts facts = random_facts(random);
    const Request request{static_cast<Request::Accuracy>(random() % 3),
                          random() % 4 == 0,
                          random() % 4 == 0,
                          random() % 8 == 0,
                          random() % 8 == 0,
                          random() % 2 == 0};
    std::vector<Attempt> history;
    std::set<Step> taken;
    bool is_sound = true;
    bool shown_own = false;
    bool has_verified = false;
    std::set<Step> diagnosed;
    while (is_sound && (history.empty() || !is_last(history.back().step))) {
      const auto [step, why] = next_step(facts, request, history);
      is_sound = taken.insert(step).second && !why.empty() &&
                 (diagnosed.contains(Diagnose) || (step != Source && step != Calls)) &&
                 (diagnosed.contains(Snapshot) || step != SnapshotSource);
      history.push_back({step, random_end(step, random)});
      shown_own |= std::holds_alternative<OwnError>(history.back().end) &&
                   (step == Diagnose || facts.call_is_end) && !has_verified;
      const auto* reduced = std::get_if<Reduced>(&history.back().end);
      has_verified |= reduced != nullptr && reduced->verified;
      if (std::holds_alternative<Diagnosed>(history.back().end)) diagnosed.insert(step);
    }
    const Step last = history.back().step;
    const bool failed = facts.end != RunEnd::Well && facts.end != RunEnd::Interrupted;
    CAPTURE(round);
    REQUIRE(is_sound);
    REQUIRE((last != ReportOwnError || (failed && (shown_own || !facts.compiled))));
    REQUIRE((last != ReportPass || facts.end == RunEnd::Well));
    REQUIRE((last == ReportRepro) == (best_repro(history) != nullptr && !shown_own));
    ever_taken.merge(taken);
  }
  CHECK(ever_taken.size() == static_cast<std::size_t>(ReportInterrupted) + 1);
}

}  // namespace fxr::plan
