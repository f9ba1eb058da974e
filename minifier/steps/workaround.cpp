#include "minifier/steps/step.hpp"
#include "minifier/workaround/search.hpp"

namespace fxr {

StepResult look_for_workaround(const StepInput& in) {
  return {plan::Noted{}, find_workaround(in.best, in.real.run, in.facts.cuda_graphs, in.task)};
}

}  // namespace fxr
