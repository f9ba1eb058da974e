#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/graph/cut.hpp"
#include "harness/graph/store.hpp"
#include "harness/trial/examine.hpp"

namespace fxr {

/// The best program so far, what its nodes give in eager mode, and how it fails.
using State = Examined;

/// A candidate that is built only when its turn comes. `make` gives nothing if there is none.
/// It may refer to the state, which does not change while proposals are being tried.
struct Proposal {
  std::function<std::optional<Program>()> make;
  /// If the candidate passes, the report says "passes " and this. Of several with the same
  /// `topic`, only the last is told, so it should be the nearest to the failing program.
  std::string variant{};
  std::string topic{};
};

using Proposals = std::vector<Proposal>;

/// A pass only proposes, best hope first. Every proposal is simpler than the state.
struct Pass {
  enum class Stage : std::uint8_t {
    Ops,     ///< removes ops and outputs
    Polish,  ///< simplifies what is left: settings, layouts, sizes, values
  };
  /// Where the search goes on after a success.
  enum class Then : std::uint8_t {
    FirstPass,  ///< the graph is so different that the first pass gets another turn
    FirstProposal,
    NextProposal,
  };

  std::string_view name;
  Stage stage;
  Then then;
  bool changes_values;  ///< the recording no longer holds after it
  Proposals (*propose)(const State&, TensorStore&);
};

/// All passes, in the order that they are tried.
std::span<const Pass> passes();

/// A proposal to keep only the units at `keep`.
Proposal keeping(const State& state, Positions keep, Expose expose = Expose::Sinks);
/// A proposal to apply `change` to a copy of the program. `change` returns whether it could.
Proposal changing(const State& state, std::function<bool(Program&)> change,
                  std::string variant = {}, std::string topic = {});

}  // namespace fxr
