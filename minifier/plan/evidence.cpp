#include "minifier/plan/evidence.hpp"

#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr::plan {
namespace {

Blame unknown(std::string why) { return {Blame::On::Unknown, std::move(why)}; }

bool is_at(const Verdict& verdict, const Frame& place) {
  return std::ranges::any_of(verdict.frames, [&](const Frame& frame) {
    return frame.file == place.file && frame.line == place.line;
  });
}

/// Compiled and uncompiled code word one mistake differently.
bool fails_at_same_place(const Evidence& evidence) {
  const auto& [real, compiled, uncompiled, traced, passed_line, difference] = evidence;
  if (uncompiled.calls != compiled.calls || uncompiled.in_call != compiled.in_call) return false;
  if (compiled.in_call) return !traced || is_at(uncompiled.verdict, *traced);
  const Frame* line = users_frame(compiled.verdict.frames);
  return line != nullptr && is_at(uncompiled.verdict, *line);
}

/// What keeps an uncompiled failure that looks like the program's own from proving it.
std::string doubt_about(const Evidence& evidence) {
  const Verdict& failure = evidence.uncompiled.verdict;
  if (!evidence.difference.empty()) return evidence.difference;
  if (passes_through(failure.frames, {"_higher_order_ops/", "nn/attention/"}) &&
      passes_through(failure.frames, {"_dynamo/"}))
    return "that is in an operator that always uses the compiler";
  if (hides_its_cause(failure) && (failure.of_system || evidence.compiled.calls == 0))
    return "the program hides the cause, which may be the confinement";
  return "";
}

}  // namespace

bool got_past(const ConfinedEnd& uncompiled, const ConfinedEnd& compiled) {
  return compiled.calls > 0 &&
         (uncompiled.calls > compiled.calls ||
          (uncompiled.calls == compiled.calls && compiled.in_call && !uncompiled.in_call));
}

Blame weigh(const Evidence& evidence) {
  const Verdict& compiled = evidence.compiled.verdict;
  const Verdict& uncompiled = evidence.uncompiled.verdict;
  if (!same_failure(evidence.real, compiled, Match::Cause))
    return unknown("it does not fail again when it is run confined: it " +
                   (compiled.outcome == Outcome::Pass ? "passes" : "gives " + compiled.summary()));
  if (uncompiled.outcome == Outcome::Pass || got_past(evidence.uncompiled, evidence.compiled))
    return {Blame::On::Compiler};
  const auto gives = "uncompiled and confined, it gives " + uncompiled.summary();
  if (uncompiled.outcome != Outcome::Exception && uncompiled.outcome != Outcome::Crash)
    return unknown(gives);

  const bool is_same = same_failure(
      evidence.real, uncompiled,
      uncompiled.of_system && !hides_its_cause(uncompiled) ? Match::Wording : Match::Cause);
  if (!is_same) {
    // The program has been traced, so Inductor was given nothing that it may refuse.
    if (is_from_inductor(evidence.real) && evidence.real.outcome == Outcome::Exception)
      return {Blame::On::CompilerAndEager};
    if (evidence.passed_line) return {Blame::On::Compiler};
    if (uncompiled.of_system || !fails_at_same_place(evidence)) return unknown(gives);
  }
  const auto doubt = doubt_about(evidence);
  return doubt.empty() ? Blame{Blame::On::Program} : unknown(gives + ", but " + doubt);
}

}  // namespace fxr::plan
