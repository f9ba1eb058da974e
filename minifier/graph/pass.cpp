#include "minifier/graph/pass.hpp"

#include <array>

#include "minifier/graph/passes/passes.hpp"

namespace fxr {

std::span<const GraphPass> graph_passes() {
  static constexpr auto kPasses = std::to_array<GraphPass>({
      {"blamed ops", Stage::Shrink, Then::FirstPass, false, propose_blamed},
      {"large tensors", Stage::Shrink, Then::FirstProposal, true, propose_large_sizes},
      {"unusual ops", Stage::Shrink, Then::FirstPass, false, propose_unusual},
      {"halves", Stage::Shrink, Then::FirstPass, false, propose_halves},
      {"chunks", Stage::Shrink, Then::NextProposal, false, propose_chunks},
      {"single ops", Stage::Shrink, Then::NextProposal, false, propose_single_ops},
      {"outputs", Stage::Shrink, Then::NextProposal, false, propose_outputs},
      {"inlining", Stage::Shrink, Then::FirstPass, true, propose_inlining},
      {"bypasses", Stage::Shrink, Then::NextProposal, true, propose_bypasses},
      {"settings", Stage::Polish, Then::FirstProposal, true, propose_settings, true},
      {"spellings", Stage::Polish, Then::NextProposal, true, propose_spellings},
      {"lists", Stage::Polish, Then::FirstProposal, true, propose_shorter_lists},
      {"layouts", Stage::Polish, Then::FirstProposal, true, propose_layouts},
      {"sizes", Stage::Polish, Then::FirstProposal, true, propose_sizes},
      {"values", Stage::Polish, Then::NextProposal, true, propose_values, true},
      {"plain constants", Stage::Polish, Then::FirstProposal, true, propose_plain_constants, true},
  });
  return kPasses;
}

GraphProposal keeping(const State& state, Positions keep, Expose expose) {
  return {.make = [&state, keep = std::move(keep), expose]() -> std::optional<Runnable> {
    auto graph =
        keep.empty() ? std::nullopt : cut(state.runnable.graph, state.recording, keep, expose);
    if (!graph) return std::nullopt;
    return Runnable{std::move(*graph), state.runnable.context};
  }};
}

GraphProposal changing(const State& state, std::function<bool(Runnable&)> change,
                       std::string variant, std::string topic) {
  const auto make = [&state, change = std::move(change)]() -> std::optional<Runnable> {
    Runnable runnable = state.runnable;
    if (!change(runnable)) return std::nullopt;
    return runnable;
  };
  return {.make = make,
          .variant = variant,
          .topic = topic.empty() ? std::move(variant) : std::move(topic)};
}

}  // namespace fxr
