#include "harness/cudagraph/calls.hpp"

#include "minifier/calls/reduce.hpp"
#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {

/// Reduces the calls that the real run made of its CUDA graphs.
StepResult reduce_calls(const StepInput& in) {
  const auto calls = scenario_in_bundle(in.real.bundle, in.real.graphs);
  if (!calls) return {plan::CannotRun{"its calls cannot be written as a scenario"}};
  ConfinedProgram& program = *in.diagnosed();
  ScriptJudge judge = judge_for(program);
  return of_reduction(minify_calls(*calls, judge, in.task, [&] { explain_script(program, true); }));
}

}  // namespace fxr
