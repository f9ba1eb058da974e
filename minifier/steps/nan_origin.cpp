#include <fmt/format.h>

#include "harness/trial/request.hpp"
#include "harness/verdict/classify.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// The graph with the program's first NaN, as the program wrote it if there is a choice.
const Entry& first_with_nan(const Loaded& graphs) {
  const Entry& first = *std::ranges::min_element(graphs.entries, {}, [](const Entry& entry) {
    return entry.nan ? entry.nan->time : INT64_MAX;
  });
  const Entry& above = graphs.entries[first.parent.value_or(&first - graphs.entries.data())];
  return above.nan && first.runnable.context.role != "backward" ? above : first;
}

/// Whether no earlier call of compiled code can have led to it.
bool has_a_clean_past(const StepInput& in, const Incident& nan) {
  return nan.step == 0 || in.facts.compared ||
         in.ended<plan::OwnError>(plan::Step::Diagnose) != nullptr ||
         in.ended<plan::NotReproduced>(plan::Step::CompareCalls) != nullptr;
}

}  // namespace

/// Runs the call that gave the first NaN in eager mode. If that gives one too, says where.
StepResult find_nan_origin(const StepInput& in) {
  const Entry& entry = first_with_nan(in.real.graphs);
  Installation& installation = in.task.installation;
  const FinishedJob job = installation.pool().run(installation.job_for(
      entry.runnable, encode(NanRequest{entry.runnable}), installation.timeout()));
  const Json origin = job.answer();
  if (const Verdict verdict = classify(job, true); verdict.outcome != Outcome::Pass)
    return {plan::CannotRun{verdict.summary()}};
  if (origin.is_null()) return {plan::NotReproduced{}};

  const auto& nodes = entry.runnable.graph.nodes;
  const Node* node = origin.at("node").is_null() ? nullptr : &nodes.at(origin.at("node"));
  const std::string op(node == nullptr || origin.at("in_input") ? "" : node->op_name());
  const std::string source = node == nullptr ? "" : node->source;
  const bool backward = entry.runnable.context.role == "backward";
  const bool is_own = has_a_clean_past(in, *entry.nan);
  Result result{.step = entry.nan->step};
  if (is_own) result.fields["own_nan"] = {{"op", op}, {"source", source}, {"backward", backward}};
  result.notes.push_back(
      fmt::format("{} At step {}, counting calls from 0, {}{}{}",
                  is_own ? "The NaN is the model's own: eager gives it too."
                         : "Eager gives the NaN too from the same inputs, but the calls before "
                           "could not be compared with eager.",
                  entry.nan->step,
                  op.empty() ? "it is already in an input of the compiled code"
                             : "it is first made by `" + op + "`",
                  backward ? ", in the backward pass" : "",
                  source.empty() ? "." : (op.empty() ? ", used\n  at " : "\n  at ") + source));
  return {plan::Noted{}, std::move(result)};
}

}  // namespace fxr
