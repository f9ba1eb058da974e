#include "minifier/source/diagnose.hpp"

#include "minifier/source/blame.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {

/// Runs the program confined, to learn whose failure it has, and which stage is at fault.
StepResult diagnose_program(const StepInput& in) {
  auto program = std::make_shared<ConfinedProgram>(in.real.run, in.facts.cuda_graphs, in.task);
  if (const auto own = find_own_error(*program))
    return {plan::OwnError{own->reason}, {.progress = {.verdict = own->verdict}}};
  find_stage_and_cure(*program);
  return {.end = plan::Diagnosed{program->stage}, .diagnosed = program};
}

}  // namespace fxr
