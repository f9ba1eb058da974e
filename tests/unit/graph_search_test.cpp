#include "fake_runner.hpp"
#include "harness/base/hash.hpp"
#include "minifier/engine/journal.hpp"
#include "minifier/engine/search.hpp"
#include "minifier/explain/explain.hpp"
#include "minifier/graph/culprit.hpp"
#include "minifier/graph/passes/passes.hpp"
#include "minifier/graph/subject.hpp"
#include "minifier/graph/topology.hpp"
#include "support.hpp"

namespace fxr {
namespace {

/// A random graph with tuples and fan-out, in which `culprits` nodes are `aten.bug0`, `bug1`...
Runnable random_graph(unsigned seed, std::size_t size, std::size_t culprits) {
  std::mt19937 random(seed);
  Graph graph;
  std::vector<std::string> values{"a", "b"};
  for (const auto& name : values)
    graph.inputs.push_back(
        {.name = name, .tensor = plain_tensor(name, dtype_named("float32"), {4})});
  const auto operand = [&] {
    return Arg::ref(values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 6)]);
  };
  std::vector<std::string> ops;
  for (std::size_t i = 0; i < size; ++i)
    ops.push_back(i < culprits ? "bug" + std::to_string(i)
                               : std::vector{"add", "mul", "decoy", "var_mean"}[random() % 4]);
  std::shuffle(ops.begin(), ops.end(), random);
  for (const auto& op : ops) {
    auto name = "n" + std::to_string(graph.nodes.size());
    graph.nodes.push_back({.name = name,
                           .target = "torch.ops.aten." + op + ".default",
                           .args = {operand(), operand()}});
    if (op == "var_mean") {
      graph.nodes.push_back({.name = name + "_item",
                             .target = std::string(kGetItem),
                             .args = {Arg::ref(name), Arg::number(1)}});
      name += "_item";
    }
    values.push_back(name);
  }
  const auto used = used_names(graph);
  for (const auto& name : values) {
    if (!used.contains(name)) graph.outputs.push_back(Arg::ref(name));
  }
  return {graph, {}};
}

std::size_t count_op(const Runnable& runnable, std::string_view prefix) {
  return std::ranges::count_if(
      runnable.graph.nodes, [&](const Node& node) { return node.op_name().starts_with(prefix); });
}

Verdict crash(const std::string& signature) {
  return {.outcome = Outcome::Crash, .phase = "run", .signature = signature};
}

/// Fails with all the culprits. Without them, the decoys fail in another way.
FakeRunner::Judge needing(std::size_t culprits) {
  return [culprits](const Runnable& runnable, int) {
    if (count_op(runnable, "bug") == culprits) return crash("the bug");
    return count_op(runnable, "decoy") > 0 ? crash("another bug") : Verdict{};
  };
}

/// A search writes no repro.
struct NoRepros : GraphRepros {
  Repro write(const Failing<Runnable>& /*failing*/) override { throw Interrupted(); }
  Verdict run(const Failing<Runnable>& /*failing*/) override { throw Interrupted(); }
  void expect(const Runnable& /*like*/) override {}
};

struct GraphSearch {
  GraphSearch(const Runnable& runnable, const Verdict& verdict, GraphRunner& runner,
              Scratch& scratch)
      : subject(runner, repros, scratch.store),
        search(subject, {runnable, verdict}, {runner, Target(verdict), 0}) {
    subject.use({.recording = runner.record(runnable, true).recording});
  }

  State run(Stage stage) {
    search.run(stage);
    return subject.state_of(search.best());
  }

  NoRepros repros;
  GraphSubject subject;
  Search<Runnable> search;
};

State reduced(const Runnable& runnable, GraphRunner& runner, Scratch& scratch, bool flaky = false) {
  GraphSearch graph(runnable, crash("the bug"), runner, scratch);
  if (flaky) graph.search.assume_flaky();
  return graph.run(Stage::Shrink);
}

Loaded graphs_with(const std::vector<std::size_t>& culprits) {
  Loaded loaded{.format = "bundle"};
  for (const auto count : culprits) loaded.entries.push_back({random_graph(1, 4, count)});
  return loaded;
}

}  // namespace

TEST_CASE("the search finds exactly the ops that a bug needs, and never drifts to another bug") {
  Scratch scratch;
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    const std::size_t culprits = 1 + seed % 4;
    FakeRunner runner(needing(culprits), 1 + seed % 3);
    const State best = reduced(random_graph(seed, 10 + 3 * seed, culprits), runner, scratch);
    CHECK(best.runnable.graph.ops() == culprits);
    CHECK(best.verdict.signature == "the bug");
    CHECK(runner.idle());
  }
}

TEST_CASE("an op that one layer has is among the unusual ones, however odd the model's start") {
  Scratch scratch;
  Runnable runnable = random_graph(0, 0, 0);
  Graph& graph = runnable.graph;
  for (std::size_t at = 0; at < 1500; ++at) {
    const auto op = at == 940 ? "bug" : (at < 56 ? "start" : "layer") + std::to_string(at % 90);
    graph.nodes.push_back({.name = "n" + std::to_string(at),
                           .target = "torch.ops.aten." + op + ".default",
                           .args = {Arg::ref(at == 0 ? "a" : graph.nodes.back().name)}});
  }
  graph.outputs = {Arg::ref(graph.nodes.back().name)};
  const State state{runnable, FakeRunner(needing(1), 1).record(runnable, true).recording, {}};
  CHECK(std::ranges::any_of(propose_unusual(state, scratch.store), [](const auto& proposal) {
    return count_op(proposal.make().value(), "bug") == 1;
  }));
}

TEST_CASE("a trial that overlaps its recording is run once, and is never left running") {
  Scratch scratch;
  FakeRunner fake(needing(1), 4);
  NoRepros repros;
  GraphSubject subject(fake, repros, scratch.store);
  JournalFile file;
  Journal<Runnable> journal(subject, fake, file, 60);
  SplitRunner runner(journal, fake);
  const Settings settings;
  Loaded loaded = graphs_with({1, 0});
  for (Entry& entry : loaded.entries) {
    for (Input& input : entry.runnable.graph.inputs) input.tensor->storage.guessed = false;
  }
  const Culprit culprit =
      find_culprit(loaded, {.settings = settings, .runner = runner, .overlap = true});
  CHECK((culprit.found() && culprit.entry == 0));
  CHECK((fake.started() == 2 && fake.idle()));
  CHECK(fake.running_while_recording == 2);
}

TEST_CASE("results are 1-minimal, and the same for any -j, when failure is not monotone") {
  Scratch scratch;
  const auto judge = [](const Runnable& runnable, int) {
    std::string ops;
    for (const auto& node : runnable.graph.nodes) ops += node.target;
    return count_op(runnable, "bug") == 2 && (runnable.graph.ops() == 30 || hash64(ops) % 3 == 0)
               ? crash("the bug")
               : Verdict{};
  };
  for (unsigned seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    const Runnable runnable = random_graph(seed, 30, 2);
    FakeRunner alone(judge, 1);
    FakeRunner many(judge, 4);
    const State best = reduced(runnable, alone, scratch);
    CHECK(graph_key(best.runnable, scratch.store) ==
          graph_key(reduced(runnable, many, scratch).runnable, scratch.store));
    const Positions all = units(best.runnable.graph, best.recording);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto smaller = keeping(best, without(all, i, 1)).make();
      CHECK((!smaller || !judge(*smaller, 0).failed()));
    }
  }
}

TEST_CASE("a failure that shows in 30% of runs is still reduced to its minimum") {
  Scratch scratch;
  int minimal = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    FakeRunner runner(
        [&](const Runnable& runnable, int) {
          return count_op(runnable, "bug") == 3 && random() % 10 < 3 ? crash("the bug") : Verdict{};
        },
        2);
    minimal +=
        reduced(random_graph(seed, 24, 3), runner, scratch, seed % 2 == 0).runnable.graph.ops() == 3
            ? 1
            : 0;
  }
  CHECK(minimal >= 9);
}

TEST_CASE("a search that is killed 20 times resumes to the same result, and repeats no trial") {
  Scratch scratch;
  const Runnable runnable = random_graph(7, 60, 4);
  const auto path = scratch.folder.path() / "journal.jsonl";
  const auto attempt = [&](FakeRunner& runner, bool resume) {
    JournalFile file;
    file.open(path, "setup", resume);
    NoRepros repros;
    GraphSubject keys(runner, repros, scratch.store);
    Journal<Runnable> journal(keys, runner, file, 1);
    SplitRunner journaled(journal, runner);
    return graph_key(reduced(runnable, journaled, scratch).runnable, scratch.store);
  };
  FakeRunner whole(needing(4), 1);
  const auto expected = attempt(whole, false);
  int finished = 0;
  for (int kill = 0; kill < 20; ++kill) {
    FakeRunner runner(needing(4), 1);
    runner.kill_after = 1 + kill % 3;
    CHECK_THROWS_AS(attempt(runner, kill > 0), Interrupted);
    finished += runner.finished;
    append_file(path, R"({"key": "a torn li)");
  }
  FakeRunner last(needing(4), 1);
  CHECK(attempt(last, true) == expected);
  CHECK(finished + last.finished == whole.finished);
  CHECK_CONTAINS(error_of([&] { JournalFile().open(path, "another torch", true); }),
                 "journal.jsonl:1: was written with");
}

TEST_CASE("a blamed op is found in a few trials, however large the graph") {
  Scratch scratch;
  const Runnable runnable = random_graph(1, 2000, 1);
  FakeRunner runner(needing(1), 1);
  Verdict hinted = crash("the bug");
  hinted.blame = {{std::ranges::find(runnable.graph.nodes, "bug0", &Node::op_name)->name}};
  GraphSearch graph(runnable, hinted, runner, scratch);
  const State best = graph.run(Stage::Shrink);
  CHECK(best.runnable.graph.ops() == 1);
  CHECK(runner.finished < 12);
}

TEST_CASE("polishing finds a size threshold, and says what passes") {
  Scratch scratch;
  Runnable runnable = random_graph(1, 1, 1);
  for (auto& input : runnable.graph.inputs)
    input.tensor = plain_tensor(input.name, dtype_named("float32"), {100});
  runnable.context.config = {{"torch._inductor.config.needed", Arg::boolean(true)},
                             {"torch._inductor.config.spare", Arg::boolean(true)}};
  FakeRunner runner(
      [](const Runnable& candidate, int) {
        const bool large =
            !candidate.graph.inputs.empty() && candidate.graph.inputs[0].tensor->sizes[0] >= 65;
        return large && candidate.context.config.contains("torch._inductor.config.needed")
                   ? crash("the bug")
                   : Verdict{};
      },
      2);
  GraphSearch graph(runnable, crash("the bug"), runner, scratch);
  const State best = graph.run(Stage::Polish);
  CHECK(best.runnable.graph.inputs[0].tensor->sizes == Sizes{65});
  CHECK(best.runnable.context.config.size() == 1);
  CHECK(graph.search.passing_variants() ==
        std::vector<std::string>{"at size 64 in place of 65",
                                 "without `torch._inductor.config.needed = True`"});
}

TEST_CASE("only tensors that make trials slow are shrunk before polishing") {
  for (const auto& [size, left] : {std::pair(1 << 10, 1 << 10), std::pair(1 << 25, 1)}) {
    Scratch scratch;
    Runnable runnable = random_graph(1, 1, 1);
    for (auto& input : runnable.graph.inputs)
      input.tensor = plain_tensor(input.name, dtype_named("float32"), {size});
    FakeRunner runner(needing(1), 2);
    GraphSearch graph(runnable, crash("the bug"), runner, scratch);
    CHECK(graph.run(Stage::Shrink).runnable.graph.inputs.at(0).tensor->sizes == Sizes{left});
  }
}

TEST_CASE("one bug gives one graph, whatever the order and spare memory of its inputs") {
  Scratch scratch;
  const auto polished = [&](bool from_another_model) {
    Runnable runnable = random_graph(1, 1, 1);
    Graph& graph = runnable.graph;
    graph.nodes[0].args = {Arg::ref("a"), Arg::ref("b")};
    graph.outputs = {Arg::ref(graph.nodes[0].name)};
    graph.inputs[0].tensor->strides = {0};
    if (from_another_model) {
      graph.inputs[0].tensor->storage.bytes = 400;
      std::swap(graph.inputs[0], graph.inputs[1]);
    }
    FakeRunner runner(
        [](const Runnable& candidate, int) {
          const auto broadcast = [](const Input& input) {
            return input.tensor->strides == Sizes{0} && input.tensor->sizes[0] > 1;
          };
          return std::ranges::any_of(candidate.graph.inputs, broadcast) ? crash("the bug")
                                                                        : Verdict{};
        },
        2);
    return graph_key(
        GraphSearch(runnable, crash("the bug"), runner, scratch).run(Stage::Polish).runnable,
        scratch.store);
  };
  CHECK(polished(false) == polished(true));
}

TEST_CASE("a cut value keeps its strides, offset and aliasing") {
  const Runnable runnable = random_graph(3, 4, 4);
  Recording recording = FakeRunner(needing(4), 1).record(runnable, true).recording;
  for (auto& entry : recording.values)
    entry.second.tensor = {
        .sizes = {2}, .strides = {3}, .offset = 1, .storage = {.id = "shared", .bytes = 32}};
  Graph graph = runnable.graph;
  graph.nodes[3].args = {Arg::ref("n1"), Arg::ref("n2")};
  const Graph piece = cut(graph, recording, {3}, Expose::Sinks).value();
  REQUIRE(piece.inputs.size() == 2);
  CHECK(describe(*piece.inputs[0].tensor) == "f32[2] strides=(3,) offset=1");
  CHECK(piece.inputs[0].tensor->storage.id == piece.inputs[1].tensor->storage.id);
}

TEST_CASE("the guilty graph is a suspect if one fails, and otherwise the last that does") {
  const Settings settings;
  FakeRunner runner(
      [](const Runnable& runnable, int) {
        return count_op(runnable, "bug") > 0 ? crash("the bug") : Verdict{};
      },
      1);
  const auto guilty = [&](const Loaded& loaded) {
    return find_culprit(loaded, {.settings = settings, .runner = runner, .quiet = true});
  };
  Loaded loaded = graphs_with({1, 0, 2, 0});
  CHECK(guilty(loaded).entry == 2);
  loaded.entries[0].suspect = loaded.entries[1].suspect = true;
  CHECK(guilty(loaded).entry == 0);

  Loaded healthy = graphs_with({0, 0});
  CHECK(guilty(healthy).state.verdict.outcome == Outcome::Pass);
  healthy.lost_suspect = "it was not plain data";
  CHECK(guilty(healthy).state.verdict.outcome == Outcome::Unsupported);
}

TEST_CASE("the stage at fault is that of the cheapest backend which fails") {
  Runnable runnable = random_graph(1, 2, 1);
  runnable.context.level = Level::Torch;
  const Verdict verdict = crash("the bug");
  for (const auto& row : std::map<std::string, std::string>{
           {"dynamo", "Dynamo"}, {"aot_eager", "AOTAutograd"}, {"inductor", "Inductor"}}) {
    FakeRunner runner(
        [&](const Runnable& candidate, int) {
          return candidate.context.backend >= find_backend(&Backend::name, row.first) ? verdict
                                                                                      : Verdict{};
        },
        1);
    CHECK(stage_at_fault(runnable, verdict, {}, runner) == row.second);
  }
}

}  // namespace fxr
