#include "minifier/plan/plan.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace fxr::plan {
namespace {

/// A step, and whether it is called for.
struct Option {
  bool applies;
  Step step;
  const char* why;
};
using Options = std::vector<Option>;

class Planner {
 public:
  Planner(const ProgramFacts& facts, const Request& request, std::span<const Attempt> history)
      : facts_(facts), request_(request), history_(history), best_(best_repro(history)) {}

  [[nodiscard]] Decision decide() const {
    if (facts_.end != RunEnd::CannotRun && facts_.compiled) {
      for (const Options& options : {ways_to_a_repro(), additions()}) {
        for (const Option& option : options) {
          if (option.applies && !tried(option.step)) return {option.step, option.why};
        }
      }
    }
    const auto all = conclusions();
    const Option& last = *std::ranges::find_if(all, &Option::applies);
    return {last.step, last.why};
  }

 private:
  template <typename End>
  [[nodiscard]] const End* ended(Step step) const {
    const auto found = std::ranges::find(history_, step, &Attempt::step);
    return found == history_.end() ? nullptr : std::get_if<End>(&found->end);
  }
  template <typename End>
  [[nodiscard]] bool did(Step step) const {
    return ended<End>(step) != nullptr;
  }
  [[nodiscard]] bool tried(Step step) const {
    return std::ranges::count(history_, step, &Attempt::step) > 0;
  }

  [[nodiscard]] bool is(RunEnd end) const { return facts_.end == end; }
  [[nodiscard]] bool failed() const { return !is(RunEnd::Well) && !is(RunEnd::Interrupted); }
  [[nodiscard]] bool has_the_failure() const { return failed() && facts_.matches; }
  [[nodiscard]] bool is_check() const { return is(RunEnd::Check) || is(RunEnd::HiddenError); }
  [[nodiscard]] bool is_verified() const {
    return best_ != nullptr && std::get<Reduced>(best_->end).verified;
  }
  [[nodiscard]] bool is_own() const {
    return !is_verified() &&
           (did<OwnError>(Step::Diagnose) || (facts_.call_is_end && did<OwnError>(Step::Snapshot)));
  }
  /// A compiled call has failed, and nothing shows that the error was the program's own.
  [[nodiscard]] bool has_failed_call() const {
    return facts_.failed_call && !did<OwnError>(Step::Snapshot);
  }
  [[nodiscard]] bool may_compare() const { return request_.accuracy != Request::Accuracy::Off; }

  [[nodiscard]] Options ways_to_a_repro() const {
    if (request_.wants_symptom && (facts_.has_symptom || !failed()))
      return {{facts_.has_symptom, Step::Symptom, "--for names a symptom that the program has"}};
    if (is_verified()) return ways_to_a_plainer_repro();
    // Another subject may still give a verified repro of the program's failure.
    const bool is_enough = best_ != nullptr && (!(has_the_failure() || has_failed_call()) ||
                                                best_->step == Step::AnyGraph);
    if (is_enough || is_own()) return {};
    Options ways = ways_from_failed_call();
    const Options more = !has_the_failure()      ? ways_without_failure()
                         : tried(Step::Diagnose) ? ways_after_diagnosis()
                                                 : ways_from_real_run();
    ways.insert(ways.end(), more.begin(), more.end());
    return ways;
  }

  [[nodiscard]] Options ways_to_a_plainer_repro() const {
    if (!std::get<Reduced>(best_->end).is_awkward || request_.wants_graph ||
        best_->step == Step::StrayWrite)
      return {};
    const char* why = "the graph's repro is awkward, and the source's may be shorter";
    const bool differs = best_->step == Step::NanGraph || best_->step == Step::WrongGraph ||
                         best_->step == Step::CompareCalls;
    return {{!differs && facts_.has_snapshot, Step::Snapshot, why},
            {!differs && did<Diagnosed>(Step::Snapshot), Step::SnapshotSource, why},
            {!differs && facts_.is_short && facts_.call_is_end && !tried(Step::SnapshotSource),
             Step::Diagnose, why},
            {did<Diagnosed>(Step::Diagnose) && !tried(Step::SnapshotSource), Step::Source, why},
            {differs && !tried(Step::Source), Step::WholeCalls, why}};
  }

  /// What the real run has saved is the cheapest to try, and needs no second run of the program.
  [[nodiscard]] Options ways_from_failed_call() const {
    if (!facts_.failed_call ||
        (facts_.has_graphs && request_.wants_graph && !tried(Step::AnyGraph)))
      return {};
    return {{facts_.has_graphs && !request_.wants_graph && facts_.raised_failure,
             Step::FailingGraph, "the program may have failed in one of its graphs"},
            {facts_.has_snapshot, Step::Snapshot, "the call that failed has been saved"},
            {did<Diagnosed>(Step::Snapshot), Step::SnapshotSource,
             "the saved call has the failure, and no graph shows it"}};
  }

  [[nodiscard]] Options ways_from_real_run() const {
    const bool graphs = facts_.has_graphs && !request_.wants_graph;
    return {{facts_.has_graphs && request_.wants_graph, Step::AnyGraph, "a flag asks for a graph"},
            // A test may check another result of the graph than the one with the NaN.
            {graphs && is_check() && facts_.kept_nan && may_compare() && !facts_.is_test,
             Step::NanGraph, "compiled code gave a NaN before the program failed"},
            {tried(Step::FailingGraph) && facts_.lost_call && best_ == nullptr, Step::LaterCall,
             "it failed in a later call of a graph, whose inputs were lost"},
            {true, Step::Diagnose, "it is not yet known whose failure this is"}};
  }

  [[nodiscard]] Options ways_after_diagnosis() const {
    const auto* diagnosed = ended<Diagnosed>(Step::Diagnose);
    const auto is_in = [&](const char* stage) { return diagnosed && diagnosed->stage == stage; };
    const bool graphs = facts_.has_graphs && !request_.wants_graph && is_check();
    const bool names_nothing =
        is(RunEnd::HiddenError) && !facts_.failed_call && diagnosed == nullptr;
    return {{graphs && names_nothing && facts_.graph_in_use, Step::AnyGraph,
             "the program's failure names no cause, and one of its graphs has raised an error"},
            // What Dynamo gets wrong is in the graph itself, whoever runs that.
            {graphs && facts_.called_again && !facts_.compared && may_compare() && !is_in("Dynamo"),
             Step::CompareCalls, "any call of a graph may have been the one to go wrong"},
            {graphs && (!diagnosed || is_in("Inductor") || facts_.seen_wrong), Step::WrongGraph,
             "a graph's wrong result may be behind the program's check"},
            // A check of the program's own is not among the calls.
            {diagnosed && facts_.cuda_graphs && !is_check() && !request_.has_test, Step::Calls,
             "the failure may need several calls of CUDA graphs"},
            {diagnosed != nullptr, Step::Source, "no graph shows the program's failure"}};
  }

  /// It has ended well, or was interrupted, or has failed in another way than the user asks for.
  [[nodiscard]] Options ways_without_failure() const {
    const bool graphs = facts_.has_graphs;
    const bool compares = request_.accuracy == Request::Accuracy::On;
    const bool matching = request_.filters && (facts_.graph_in_use || failed() || compares);
    const bool unasked = graphs && !compares && !matching;
    const bool nan = unasked && facts_.gave_nan && may_compare();
    // A program that the user had to stop would not end this time either.
    const bool ends = !is(RunEnd::Interrupted);
    return {
        {graphs && matching, Step::AnyGraph, "a graph may fail as --match or --check-str says"},
        {graphs && !matching && compares, Step::WrongGraph, "--accuracy asks for wrong results"},
        {compares && ends && !matching && !facts_.failed_call, Step::WholeCalls,
         "what Dynamo gets wrong shows in no graph"},
        {nan && facts_.kept_nan, Step::NanGraph, "compiled code gave a NaN"},
        {nan && ends && facts_.called_again, Step::CompareCalls,
         "an earlier call may have gone wrong and led to the NaN"},
        {unasked && !nan && ends && request_.guard_memory, Step::StrayWrite,
         "a stray write need not crash a program"},
        {ends && !request_.filters && facts_.cuda_graphs, Step::StaleReads,
         "a stale read of a CUDA graph's output need not raise an error"},
        {facts_.has_symptom, Step::Symptom, "--match or --check-str names a graph break"}};
  }

  [[nodiscard]] Options additions() const {
    const bool is_graph =
        best_ != nullptr && best_->step < Step::Diagnose && best_->step != Step::SnapshotSource;
    const bool may_be_stale = is(RunEnd::StaleRead) || (facts_.replays && !is_graph &&
                                                        (is_check() || is(RunEnd::MemoryFault)));
    const bool has_repro = best_ != nullptr && !is_own();
    return {
        {has_the_failure() && may_be_stale && tried(Step::Diagnose) && !is_own(), Step::StaleReads,
         "the failure may come from a stale read of a CUDA graph's output"},
        {!has_repro && !request_.wants_symptom && facts_.kept_nan && !facts_.seen_wrong &&
             may_compare(),
         Step::NanOrigin, "the NaN may be the model's own"},
        // A stale read that raises nothing is no failure that a change could be seen to mend.
        {has_repro && best_->step != Step::StaleReads && best_->step != Step::Symptom &&
             !request_.has_test && request_.wants_workaround,
         Step::Workaround, "there is a repro"},
        {has_repro && best_->step == Step::Symptom, Step::Fixes, "there is a repro of a symptom"}};
  }

  /// The first that applies is taken.
  [[nodiscard]] Options conclusions() const {
    const bool nothing_saved = !facts_.has_graphs && facts_.lost_graphs;
    return {
        {is(RunEnd::CannotRun), Step::ReportCannotRun, "the run says nothing about the compiler"},
        {failed() && !facts_.compiled, Step::ReportOwnError,
         "the program failed before it compiled anything"},
        {is_own(), Step::ReportOwnError, "the failure does not need the compiler"},
        {best_ != nullptr, Step::ReportRepro, "nothing is left to try"},
        {did<CannotRun>(Step::Symptom), Step::ReportCannotRun, "no confined run has the symptom"},
        {did<NotReproduced>(Step::SnapshotSource), Step::ReportNoMatch,
         "the failure is not the one that is asked for"},
        {did<Diagnosed>(Step::WholeCalls), Step::ReportCannotRun,
         "a call differs from the uncompiled one, but no script shows that"},
        {has_failed_call() && !has_the_failure(), Step::ReportCannotRun,
         "a compiled call has failed, but not when it was made again"},
        {is(RunEnd::Interrupted), Step::ReportInterrupted, "nothing had failed by then"},
        {failed() && (!facts_.matches || did<NotReproduced>(Step::Source)), Step::ReportNoMatch,
         "the failure is not the one that is asked for"},
        {failed(), Step::ReportCannotRun, "no graph shows the failure, and no confined run did"},
        {nothing_saved, Step::ReportCannotRun, "none of the program's graphs could be saved"},
        {true, Step::ReportPass, "nothing failed"}};
  }

  const ProgramFacts& facts_;
  const Request& request_;
  std::span<const Attempt> history_;
  const Attempt* best_;
};

}  // namespace

Decision next_step(const ProgramFacts& facts, const Request& request,
                   std::span<const Attempt> history) {
  return Planner(facts, request, history).decide();
}

const Attempt* best_repro(std::span<const Attempt> history) {
  const Attempt* best = nullptr;
  for (const Attempt& attempt : history) {
    const auto* reduced = std::get_if<Reduced>(&attempt.end);
    if (reduced == nullptr) continue;
    const auto* known = best == nullptr ? nullptr : &std::get<Reduced>(best->end);
    if (known == nullptr || !known->verified ||
        (reduced->verified && reduced->lines <= known->lines))
      best = &attempt;
  }
  return best;
}

}  // namespace fxr::plan
