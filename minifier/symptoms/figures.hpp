#pragma once

#include "harness/trial/occurrences.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

/// What one confined run has cost. It is read from the answer of the worker's source/measuring.py.
struct Figures {
  Figures() = default;
  explicit Figures(Verdict ended);

  Verdict run{};
  std::vector<Occurrence> occurrences{};  ///< the costliest first
  std::size_t graphs = 0;
  std::size_t compiles = 0;
  std::size_t ops_run = 0;  ///< in compiled graphs
  double compile_seconds = 0;
  std::optional<double> step_seconds{};

  [[nodiscard]] std::size_t places_with(std::string_view symptom) const;
  /// Whether it has lost some occurrence that `earlier` has, without compiling less of the program.
  /// A `symptom` that is not empty is the only one that counts.
  [[nodiscard]] bool improves_on(const Figures& earlier, std::string_view symptom = "") const;
  /// Whether `other` has no more places, compiles or uncompiled ops than this.
  [[nodiscard]] bool gains_nothing_over(const Figures& other) const;
  /// By a tenth and a millisecond, which is more than noise and the cost of calling a graph.
  [[nodiscard]] bool is_slower_than(const Figures& earlier) const;
};

/// What tells an occurrence from others, even once the lines around it have moved.
std::string identity_of(const Occurrence& occurrence);

std::string before_and_after(const Figures& before, const Figures& after);
Json encode(const Figures& figures);

}  // namespace fxr
