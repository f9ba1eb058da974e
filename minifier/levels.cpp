#include "minifier/levels.hpp"

#include <set>

#include "minifier/passes/passes.hpp"

namespace fxr {
namespace {

/// How a failure is detected carries over from one level to the other.
void copy_checks(const Context& from, Context& to) {
  to.guard_memory = from.guard_memory;
  to.guard_reads = from.guard_reads;
  to.accuracy = from.accuracy;
}

/// A hang is lifted before it is reduced, so only its blamed nodes tell where it lies.
std::vector<std::string> origins_of(const State& below) {
  const auto& blame = below.verdict.blame;
  std::vector<std::string> origins;
  for (const auto& node : below.program.graph.nodes) {
    const bool blamed = !blame.empty() && std::ranges::count(blame[0], node.name) > 0;
    if (blamed || below.verdict.outcome != Outcome::Timeout) origins.push_back(node.origin);
  }
  return origins;
}

}  // namespace

std::optional<State> lower_failure(const State& above, Loaded graphs, const Filter& filter,
                                   Runner& runner) {
  std::unordered_map<std::string, std::string> sources;
  for (const auto& node : above.program.graph.nodes) sources[node.name] = node.source;
  for (auto entry = graphs.entries.rbegin(); entry != graphs.entries.rend(); ++entry) {
    Program& program = entry->program;
    for (auto& node : program.graph.nodes) node.source = sources[node.origin];
    program.context.imports = above.program.context.imports;
    copy_checks(above.program.context, program.context);
    State state = examine(program, runner, 0, true);
    if (Target{above.verdict, filter}.hit_by(state.verdict)) return state;
  }
  return std::nullopt;
}

bool may_be_shorter_above(const State& below) {
  const Graph& graph = below.program.graph;
  std::set<std::string> origins;
  for (const auto& node : graph.nodes) {
    if (!node.is_getitem()) origins.insert(node.origin);
  }
  return graph.ops() > 2 && (origins.size() < graph.ops() || origins.contains(""));
}

std::optional<State> lift_failure(const State& below, State above, const Filter& filter,
                                  double timeout, Runner& runner, TensorStore& store) {
  if (above.verdict.outcome == Outcome::Invalid || above.verdict.outcome == Outcome::Unsupported)
    return std::nullopt;
  copy_checks(below.program.context, above.program.context);
  above.verdict.blame = {origins_of(below)};
  Proposals proposals = propose_blamed(above, store);
  proposals.push_back(changing(above, [](Program&) { return true; }));
  Verdict expected = below.verdict;
  if (below.program.context.role == "backward" && expected.outcome != Outcome::Mismatch)
    expected.phase = "backward " + expected.phase;
  auto hit = Oracle(runner, {expected, filter}, timeout).first_hit(proposals, 0);
  if (!hit) return std::nullopt;
  return State{std::move(hit->program), std::move(above.recording), std::move(hit->verdict)};
}

}  // namespace fxr
