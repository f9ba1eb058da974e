#include "minifier/graph/topology.hpp"

#include <set>

#include "harness/base/hash.hpp"

namespace fxr {

Topology::Topology(const State& state)
    : units_(fxr::units(state.runnable.graph, state.recording)),
      neighbours_(state.runnable.graph.nodes.size()),
      kind_(neighbours_.size()) {
  const auto& nodes = state.runnable.graph.nodes;
  auto next_unit = units_.begin();
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const Node& node = nodes[at];
    if (next_unit == units_.end() || *next_unit != at) {
      if (unit_of_.contains(node.args[0].text)) unit_of_[node.name] = unit_of_[node.args[0].text];
      continue;
    }
    unit_of_[node.name] = *next_unit++;
    std::string kind = node.target;
    for (const auto& operand : node.operands()) {
      if (const Tensor* tensor = state.recording.tensor(operand))
        kind += tensor->dtype + python_tuple(tensor->sizes);
      if (!unit_of_.contains(operand)) continue;
      neighbours_[at].push_back(unit_of_[operand]);
      neighbours_[unit_of_[operand]].push_back(at);
    }
    ++frequency_[kind_[at] = hash64(kind)];
  }
}

Positions Topology::find(const std::vector<std::string>& names) const {
  std::set<std::size_t> found;
  for (const auto& name : names) {
    if (unit_of_.contains(name)) found.insert(unit_of_.at(name));
  }
  return {found.begin(), found.end()};
}

Positions Topology::around(const Positions& centre, int radius) const {
  std::set<std::size_t> reached(centre.begin(), centre.end());
  for (int step = 0; step < radius; ++step) {
    for (const auto at : Positions(reached.begin(), reached.end()))
      reached.insert(neighbours_[at].begin(), neighbours_[at].end());
  }
  return {reached.begin(), reached.end()};
}

double Topology::rarity(const Positions& group) const {
  double sum = 0;
  for (const auto at : group) sum += 1.0 / frequency_.at(kind_[at]);
  return sum / static_cast<double>(group.size());
}

Positions slice(const Positions& all, std::size_t start, std::size_t count) {
  const auto part = std::span(all).subspan(start, std::min(count, all.size() - start));
  return {part.begin(), part.end()};
}

Positions without(Positions all, std::size_t start, std::size_t count) {
  const auto first = all.begin() + static_cast<std::ptrdiff_t>(start);
  all.erase(first, first + static_cast<std::ptrdiff_t>(count));
  return all;
}

}  // namespace fxr
