#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {

StepResult reduce_source(const StepInput& in) {
  say("no graph shows the program's failure, so a copy of its source is reduced");
  return of_reduction(minify_source(*in.diagnosed()));
}

StepResult reduce_snapshot(const StepInput& in) {
  say("no graph shows the program's failure, so the source of the call that failed is reduced");
  const StepResult& diagnosed = in.earlier.at(plan::Step::Snapshot);
  Result result = minify_source(*diagnosed.diagnosed);
  result.snapshot = diagnosed.result.snapshot;
  return of_reduction(std::move(result));
}

}  // namespace fxr
