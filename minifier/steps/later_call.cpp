#include <fmt/format.h>

#include "minifier/graph/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {

/// Saves the inputs of the call that killed the program, in a confined run, and reduces its graph.
StepResult reduce_later_call(const StepInput& in) {
  const auto call = std::ranges::max(in.real.graphs.entries, {}, &Entry::lost_call).lost_call;
  say(fmt::format(
      "it failed in call {} of a graph; running it confined, to save that call's inputs", call));
  const Observed again = observe_again(in.input, in.real.run, call, std::nullopt, in.task);
  return of_reduction(
      minify_graphs(again.graphs, wanted_by(plan::Step::FailingGraph, again, nullptr), in.task));
}

}  // namespace fxr
