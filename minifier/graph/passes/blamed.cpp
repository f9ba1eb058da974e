#include <algorithm>
#include <set>

#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/topology.hpp"

namespace fxr {

GraphProposals propose_blamed(const State& state, TensorStore& /*store*/) {
  constexpr std::size_t kMostGroups = 3;
  const Topology topology(state);
  std::vector<Positions> groups;
  std::vector<std::string> everything;
  for (const auto& names : state.verdict.blame) {
    if (auto group = topology.find(names); !group.empty()) groups.push_back(std::move(group));
    everything.insert(everything.end(), names.begin(), names.end());
  }
  if (groups.empty()) return {};
  // A crash blames every loop of a kernel alike. Those that other layers have too ran there.
  if (state.verdict.outcome == Outcome::Crash) {
    std::ranges::stable_sort(groups, std::greater{},
                             [&](const Positions& group) { return topology.rarity(group); });
  }
  groups.resize(std::min(groups.size(), kMostGroups));

  GraphProposals proposals;
  std::set<Positions> proposed;
  const auto propose = [&](const Positions& keep) {
    if (keep.size() * 4 <= topology.units().size() * 3 && proposed.insert(keep).second)
      proposals.push_back(keeping(state, keep));
  };
  const Positions all = topology.find(everything);
  for (const int radius : {0, 1, 2, 4, 8}) {
    for (const auto& group : groups) {
      if (radius == 0 || &group == groups.data()) propose(topology.around(group, radius));
    }
    propose(topology.around(all, radius));
  }
  return proposals;
}

}  // namespace fxr
