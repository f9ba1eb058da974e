#include "minifier/graph/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

bool has_the_same_nan(const Loaded& real, const Loaded& again) {
  return std::ranges::all_of(real.entries, [&](const Entry& entry) {
    return !entry.nan || std::ranges::any_of(again.entries, [&](const Entry& other) {
      return other.nan && other.nan->step == entry.nan->step;
    });
  });
}

}  // namespace

/// Compares each call with eager in a confined run, and reduces the first that is wrong.
StepResult compare_calls(const StepInput& in) {
  say("running it confined, to compare each call with eager");
  const double tolerance = in.task.settings.tolerance.value_or(Accuracy{}.tolerance);
  const Observed again = observe_again(in.input, in.real.run, 1, tolerance, in.task);
  const auto is_wrong = [](const Entry& entry) { return entry.wrong.has_value(); };
  if (std::ranges::any_of(again.graphs.entries, is_wrong)) {
    WantedFailure wanted = wanted_by(plan::Step::WrongGraph, again, in.diagnosed());
    wanted.steady = true;
    StepResult found = of_wrong_graph(minify_graphs(again.graphs, wanted, in.task), in);
    if (!found.result.reduced)
      found.end = plan::CannotRun{"a call differs from eager, but not when its graph runs alone"};
    return found;
  }
  if (!has_the_same_nan(in.real.graphs, again.graphs))
    return {plan::CannotRun{"it does not give its NaN at the same step when it is run again"}};
  return {plan::NotReproduced{}};
}

}  // namespace fxr
