#include "minifier/steps/suspicion.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

bool explains(const Verdict& failure, const Verdict& of_graph) {
  switch (failure.outcome) {
    case Outcome::Crash:
      // Damage to memory shows in many ways, and gmpy2 turns SIGFPE into an abort.
      return of_graph.outcome == Outcome::Crash &&
             (of_graph.signal == failure.signal || failure.signal == "SIGABRT" ||
              (failure.is_memory_fault() && of_graph.is_memory_fault()));
    case Outcome::Exception: break;
    default: return of_graph.outcome == failure.outcome;
  }
  if (!is_from_compiler(failure))
    return of_graph.outcome == Outcome::Mismatch || of_graph.is_memory_fault();
  // A program calls what was compiled from other functions than a trial does.
  Verdict alike = of_graph;
  if (of_graph.phase.ends_with("run")) alike.signature = without_functions(alike.signature);
  return same_failure(failure, alike);
}

}  // namespace

bool may_be_in_a_graph(const Verdict& failure, const Loaded& graphs) {
  return failure.outcome != Outcome::Exception ||
         std::ranges::count(graphs.entries, failure.exception, &Entry::raised) > 0;
}

Suspicion suspicion_of(const Verdict& failure) {
  return {.guard_all = failure.is_memory_fault(),
          .explains = [failure](const Verdict& of_graph) { return explains(failure, of_graph); },
          .steady = failure.outcome == Outcome::Exception};
}

}  // namespace fxr
