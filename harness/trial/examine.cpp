#include "harness/trial/examine.hpp"

#include "harness/base/text.hpp"
#include "harness/graph/cut.hpp"
#include "harness/graph/generate.hpp"

namespace fxr {
namespace {

/// Collectives name their groups by text. A dump may not say how large those are.
void add_missing_groups(Program& program) {
  constexpr std::int64_t kUsualSize = 2;
  for (const auto& node : program.graph.nodes) {
    if (!contains(node.target, "c10d_functional") || node.args.empty() ||
        !node.args.back().is(Arg::Kind::Text))
      continue;
    const Arg& before = node.args[node.args.size() - std::min<std::size_t>(2, node.args.size())];
    const bool sized =
        contains_any(node.op_name(), {"all_gather", "reduce_scatter"}) && before.is(Arg::Kind::Int);
    program.context.groups.try_emplace(node.args.back().text, sized ? before.integer : kUsualSize);
  }
}

/// Inductor pastes an assertion's message into the C++ and Python that it generates.
void defuse_assertions(Graph& graph) {
  for (auto& node : graph.nodes) {
    if (!contains_any(node.target, {"_assert", "_check", "_print"})) continue;
    walk_args(node, [](Arg& arg) {
      if (!arg.is(Arg::Kind::Text)) return;
      std::ranges::replace_if(
          arg.text,
          [](char c) {
            return c < ' ' || contains("\"'\\{}", {&c, 1});
          },
          '`');
    });
  }
  for (auto& body : graph.bodies) defuse_assertions(body);
}

/// Records the graph, trying other made-up integers until eager accepts them.
Recorded record_with_valid_fills(Program& program, Runner& runner, std::int64_t seed, bool values) {
  choose_fills(program.graph, seed, {});
  Recorded recorded = runner.record(program, values);
  // The first run has shown the sizes that indices must fit, at least up to where it failed.
  if (Program wider = program; choose_fills(wider.graph, seed, recorded.recording)) {
    if (Recorded again = runner.record(wider, values); again.verdict.outcome == Outcome::Pass) {
      program = std::move(wider);
      return again;
    }
  }
  for (const std::int64_t value : {1, 0}) {
    Program uniform = program;
    if (recorded.verdict.outcome != Outcome::Invalid || !fill_integers(uniform.graph, value)) break;
    if (Recorded again = runner.record(uniform, values); again.verdict.outcome == Outcome::Pass) {
      program = std::move(uniform);
      return again;
    }
  }
  return recorded;
}

/// Random and uninitialised values differ between eager and compiled code, and neither is wrong.
std::optional<Graph> without_unrepeatable(const Graph& graph, const Recording& recording) {
  Positions keep = units(graph, recording);
  std::erase_if(
      keep, [&](std::size_t at) { return recording.unrepeatable.contains(graph.nodes[at].name); });
  return cut(graph, recording, keep, Expose::Sinks);
}

}  // namespace

Examined prepare(Program program, Runner& runner, std::int64_t seed, bool values) {
  add_missing_groups(program);
  defuse_assertions(program.graph);
  auto [recording, verdict] = record_with_valid_fills(program, runner, seed, values);
  for (auto& node : program.graph.nodes) {
    if (recording.reshaped.contains(node.name)) node.target = "torch.ops.aten.reshape.default";
  }
  for (auto& input : program.graph.inputs) {
    const Tensor* seen = recording.tensor(input.name);
    if (!input.tensor || !input.tensor->storage.guessed || seen == nullptr) continue;
    if (seen->storage.blob) input.tensor->storage.blob = seen->storage.blob;
    input.tensor->storage.guessed = false;
  }
  for (const auto& key : verdict.unknown_config) program.context.config.erase(key);
  return {.program = std::move(program),
          .recording = std::move(recording),
          .verdict = std::move(verdict)};
}

void try_prepared(Examined& examined, Runner& runner, const TrialOptions& options) {
  Program& program = examined.program;
  // Where eager fails there is nothing to compare with.
  if (examined.verdict.outcome != Outcome::Pass) program.context.accuracy.check = false;
  const bool compare = program.context.accuracy.check;
  const bool random = std::ranges::any_of(program.graph.nodes, [&](const Node& node) {
    return examined.recording.unrepeatable.contains(node.name);
  });
  program.context.accuracy.check = compare && !random;
  examined.verdict = runner.run(program, options);
  program.context.accuracy.check = compare;
  const auto unrecorded = std::ranges::find_if(program.graph.nodes, [&](const Node& node) {
    return examined.recording.find(node.name) == nullptr;
  });
  if (unrecorded != program.graph.nodes.end()) examined.verdict.blame = {{unrecorded->name}};
  if (!compare || !random || examined.verdict.outcome != Outcome::Pass) return;
  if (auto repeatable = without_unrepeatable(program.graph, examined.recording)) {
    program.graph = std::move(*repeatable);
    examined.verdict = runner.run(program, options);
  } else {
    examined.verdict.message = "results were not compared, since they are random";
  }
}

bool can_try(const Examined& examined) {
  const bool eager_is_tested = one_of(examined.program.context.backend, {"eager", "libtorch"});
  return examined.verdict.outcome == Outcome::Pass ||
         (eager_is_tested && examined.verdict.outcome == Outcome::Invalid &&
          examined.verdict.phase == "eager");
}

Examined examine(Program program, Runner& runner, std::int64_t seed, bool values) {
  Examined examined = prepare(std::move(program), runner, seed, values);
  if (can_try(examined)) try_prepared(examined, runner, {});
  return examined;
}

}  // namespace fxr
