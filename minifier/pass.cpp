#include "minifier/pass.hpp"

#include <array>

#include "minifier/passes/passes.hpp"

namespace fxr {

std::span<const Pass> passes() {
  using Stage = Pass::Stage;
  using Then = Pass::Then;
  static constexpr auto kPasses = std::to_array<Pass>({
      {"blamed ops", Stage::Ops, Then::FirstPass, false, propose_blamed},
      {"unusual ops", Stage::Ops, Then::FirstPass, false, propose_unusual},
      {"halves", Stage::Ops, Then::FirstPass, false, propose_halves},
      {"chunks", Stage::Ops, Then::NextProposal, false, propose_chunks},
      {"single ops", Stage::Ops, Then::NextProposal, false, propose_single_ops},
      {"outputs", Stage::Ops, Then::NextProposal, false, propose_outputs},
      {"inlining", Stage::Ops, Then::FirstPass, true, propose_inlining},
      {"bypasses", Stage::Ops, Then::NextProposal, true, propose_bypasses},
      {"settings", Stage::Polish, Then::FirstProposal, true, propose_settings},
      {"layouts", Stage::Polish, Then::FirstProposal, true, propose_layouts},
      {"sizes", Stage::Polish, Then::FirstProposal, true, propose_sizes},
      {"values", Stage::Polish, Then::NextProposal, true, propose_values},
  });
  return kPasses;
}

Proposal keeping(const State& state, Positions keep, Expose expose) {
  return {.make = [&state, keep = std::move(keep), expose]() -> std::optional<Program> {
    auto graph =
        keep.empty() ? std::nullopt : cut(state.program.graph, state.recording, keep, expose);
    if (!graph) return std::nullopt;
    return Program{std::move(*graph), state.program.context};
  }};
}

Proposal changing(const State& state, std::function<bool(Program&)> change, std::string variant,
                  std::string topic) {
  const auto make = [&state, change = std::move(change)]() -> std::optional<Program> {
    Program program = state.program;
    if (!change(program)) return std::nullopt;
    return program;
  };
  return {.make = make,
          .variant = variant,
          .topic = topic.empty() ? std::move(variant) : std::move(topic)};
}

}  // namespace fxr
