#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

std::string why_source(const StepInput& in) {
  return in.best.progress.verified ? "there may be a shorter repro than the graph's"
                                   : "no graph shows the program's failure";
}

}  // namespace

StepResult reduce_source(const StepInput& in) {
  say(why_source(in) + ", so a copy of its source is reduced");
  return of_source(minify_source(*in.diagnosed()), in);
}

StepResult reduce_snapshot(const StepInput& in) {
  say(why_source(in) + ", so the source of the call that failed is reduced");
  const StepResult& diagnosed = in.earlier.at(plan::Step::Snapshot);
  Result result = minify_source(*diagnosed.diagnosed);
  result.snapshot = diagnosed.result.snapshot;
  return of_source(std::move(result), in);
}

}  // namespace fxr
