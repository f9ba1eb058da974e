#include "minifier/source/unsteady.hpp"

#include "harness/verdict/classify.hpp"
#include "harness/verdict/run_in_order.hpp"

namespace fxr {
namespace {

bool fails_uncompiled(ConfinedProgram& program, SourceRequest request) {
  request.backend = SourceRequest::kUncompiled;
  return same_failure(program.real.verdict, program.run(request), Match::Cause);
}

bool fails_by_chance(ConfinedProgram& program, const Surveys& surveys) {
  constexpr double kSeconds = 2;
  constexpr double kSecondsIfFlaky = 60;
  const double affordable = (program.flaky ? kSecondsIfFlaky : kSeconds) *
                            static_cast<double>(program.jobs.width()) /
                            surveys.uncompiled.verdict.seconds;
  const auto start = [&](std::size_t run) {
    return program.jobs.start(
        program.source, {.backend = SourceRequest::kUncompiled, .seed = static_cast<int>(run + 1)},
        program.limit());
  };
  const auto fails = [&](std::size_t /*run*/, const Verdict& verdict) {
    return same_failure(program.real.verdict, verdict, Match::Cause);
  };
  const auto runs = static_cast<std::size_t>(std::min<double>(affordable, kMostSeeds));
  return run_in_order(program.jobs, {runs, start, fails}).has_value();
}

bool needs_eagers_numbers(ConfinedProgram& program, const Surveys& surveys) {
  // The cure alone would also hide a real bug in Inductor's random numbers.
  return surveys.uncompiled.found().value("draws", false) &&
         fails_uncompiled(program, {.other_numbers = true}) &&
         program.run(request_with(eager_random_numbers())).outcome == Outcome::Pass;
}

}  // namespace

std::string times_the_compiler(ConfinedProgram& program, const Surveys& surveys) {
  const TreePtr tree = program.tree();
  const auto imports = [&](std::string_view module) { return tree->nodes[0].imports(module); };
  const bool may_read_clock =
      imports("time") || imports("datetime") || imports("timeit") || !tree->modules.empty();
  const double seconds = std::max(program.real.seconds(), surveys.compiled.verdict.seconds);
  const bool does = is_check(program.real.verdict) && may_read_clock &&
                    surveys.uncompiled.verdict.outcome == Outcome::Pass &&
                    fails_uncompiled(program, {.call_seconds = seconds}) &&
                    program.run({.call_seconds = 0}).outcome == Outcome::Pass;
  return does ? "The program's check measures compile time: it fails uncompiled too if the first "
                "call takes as long. Warm the function up first. The error is its own:"
              : "";
}

std::string why_check_is_unsteady(ConfinedProgram& program, const Surveys& surveys) {
  if (!is_check(program.real.verdict)) return "";
  if (fails_by_chance(program, surveys))
    return "The program's check rests on chance: it fails uncompiled too, in some runs. The error "
           "is its own:";
  if (needs_eagers_numbers(program, surveys))
    return "By design, compiled code draws other random numbers than eager. To get the same ones, "
           "set torch._inductor.config.fallback_random = True, with which the program passes. The "
           "error is its own:";
  return times_the_compiler(program, surveys);
}

}  // namespace fxr
