#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {

StepResult reduce_source(const StepInput& in) {
  say("no graph shows the program's failure, so a copy of its source is reduced");
  return of_reduction(minify_source(*in.diagnosed()));
}

}  // namespace fxr
