#include "minifier/steps/own_nan.hpp"

#include <fmt/format.h>

namespace fxr {

void note_own_nan(const Loaded& graphs, Result& result) {
  const Incident* first = nullptr;
  bool backward = false;
  for (const Entry& entry : graphs.entries) {
    if (!entry.own_nan || (first != nullptr && first->time < entry.own_nan->time)) continue;
    first = &*entry.own_nan;
    backward = entry.runnable.context.role == "backward";
  }
  const auto came_before = [&](const Entry& entry) {
    return entry.wrong && entry.wrong->time < first->time;
  };
  if (first == nullptr || std::ranges::any_of(graphs.entries, came_before)) return;
  result.step = first->step;
  result.fields["own_nan"] = {
      {"op", first->what}, {"source", first->source}, {"backward", backward}};
  result.notes.push_back(fmt::format(
      "The NaN is the model's own: eager gives it too. At step {}, counting calls from 0, {}{}{}",
      first->step,
      first->what.empty() ? "it is already in an input of the compiled code"
                          : "it is first made by `" + first->what + "`",
      backward ? ", in the backward pass" : "",
      first->source.empty() ? "."
                            : (first->what.empty() ? ", used\n  at " : "\n  at ") + first->source));
}

}  // namespace fxr
