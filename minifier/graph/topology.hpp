#pragma once

#include "minifier/graph/pass.hpp"

namespace fxr {

/// How a graph's units connect, and how much each resembles the others.
class Topology {
 public:
  explicit Topology(const State& state);

  [[nodiscard]] const Positions& units() const { return units_; }
  /// The units that compute these values. Unknown names are skipped.
  [[nodiscard]] Positions find(const std::vector<std::string>& names) const;
  /// `centre` and the units within `radius` steps of it, along data flow in either direction.
  [[nodiscard]] Positions around(const Positions& centre, int radius) const;
  /// The mean, over the units, of 1 / the number of units with the same op and shapes.
  [[nodiscard]] double rarity(const Positions& group) const;

 private:
  Positions units_;
  std::unordered_map<std::string, std::size_t> unit_of_;
  std::vector<Positions> neighbours_;
  std::vector<std::uint64_t> kind_;
  std::unordered_map<std::uint64_t, int> frequency_;
};

/// Up to `count` entries from `start`.
Positions slice(const Positions& all, std::size_t start, std::size_t count);
Positions without(Positions all, std::size_t start, std::size_t count);

}  // namespace fxr
