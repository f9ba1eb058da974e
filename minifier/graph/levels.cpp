#include "minifier/graph/levels.hpp"

#include <set>

#include "minifier/engine/oracle.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {
namespace {

/// How a failure is detected carries over from one level to the other.
void copy_checks(const Context& from, Context& to) {
  to.guard_memory = from.guard_memory;
  to.guard_reads = from.guard_reads;
  to.accuracy = from.accuracy;
}

/// A hang is lifted before it is reduced, so only its blamed nodes tell where it lies.
std::vector<std::string> origins_of(const Failing<Runnable>& below) {
  const auto& blame = below.verdict.blame;
  std::vector<std::string> origins;
  for (const auto& node : below.candidate.graph.nodes) {
    const bool blamed = !blame.empty() && std::ranges::count(blame[0], node.name) > 0;
    if (blamed || below.verdict.outcome != Outcome::Timeout) origins.push_back(node.origin);
  }
  return origins;
}

}  // namespace

std::optional<State> lower_failure(const State& above, Loaded graphs, const Filter& filter,
                                   GraphRunner& runner) {
  std::unordered_map<std::string, std::string> sources;
  for (const auto& node : above.runnable.graph.nodes) sources[node.name] = node.source;
  for (auto entry = graphs.entries.rbegin(); entry != graphs.entries.rend(); ++entry) {
    Runnable& runnable = entry->runnable;
    for (auto& node : runnable.graph.nodes) node.source = sources[node.origin];
    runnable.context.imports = above.runnable.context.imports;
    copy_checks(above.runnable.context, runnable.context);
    State state = first_trial(runnable, runner, 0, true);
    if (Target(above.verdict, filter).hit_by(state.verdict)) return state;
  }
  return std::nullopt;
}

bool may_be_shorter_above(const Graph& graph) {
  std::set<std::string> origins;
  for (const auto& node : graph.nodes) {
    if (!node.is_getitem()) origins.insert(node.origin);
  }
  return graph.ops() > 2 && (origins.size() < graph.ops() || origins.contains(""));
}

std::optional<State> lift_failure(const Failing<Runnable>& below, State above, const Filter& filter,
                                  double timeout, GraphRunner& runner, TensorStore& store) {
  if (above.verdict.outcome == Outcome::Invalid || above.verdict.outcome == Outcome::Unsupported)
    return std::nullopt;
  copy_checks(below.candidate.context, above.runnable.context);
  above.verdict.blame = {origins_of(below)};
  GraphProposals proposals = propose_blamed(above, store);
  proposals.push_back(changing(above, [](Runnable&) { return true; }));
  Verdict expected = below.verdict;
  if (below.candidate.context.role == "backward" && expected.outcome != Outcome::Mismatch)
    expected.phase = "backward " + expected.phase;
  auto hit = Oracle<Runnable>(runner, Target(expected, filter), timeout).first_hit(proposals, 0);
  if (!hit) return std::nullopt;
  return State{std::move(hit->failing.candidate), std::move(above.recording),
               std::move(hit->failing.verdict)};
}

}  // namespace fxr
