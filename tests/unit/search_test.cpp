#include "minifier/search.hpp"

#include "harness/base/hash.hpp"
#include "minifier/journal.hpp"
#include "minifier/topology.hpp"
#include "tests/unit/fake_runner.hpp"
#include "tests/unit/support.hpp"

namespace fxr {
namespace {

/// A random graph with tuples and fan-out, in which `culprits` nodes are `aten.bug0`, `bug1`...
Program random_program(unsigned seed, std::size_t size, std::size_t culprits) {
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

std::size_t count_op(const Program& program, std::string_view prefix) {
  return std::ranges::count_if(
      program.graph.nodes, [&](const Node& node) { return node.op_name().starts_with(prefix); });
}

Verdict crash(const std::string& signature) {
  return {.outcome = Outcome::Crash, .phase = "run", .signature = signature};
}

/// Fails with all the culprits. Without them, the decoys fail in another way.
FakeRunner::Judge needing(std::size_t culprits) {
  return [culprits](const Program& program, int) {
    if (count_op(program, "bug") == culprits) return crash("the bug");
    return count_op(program, "decoy") > 0 ? crash("another bug") : Verdict{};
  };
}

State reduced(const Program& program, Runner& runner, Scratch& scratch, bool flaky = false) {
  Search search({program, runner.record(program, true).recording, crash("the bug")},
                {crash("the bug")}, 0, runner, scratch.store);
  if (flaky) search.assume_flaky();
  search.run(Pass::Stage::Ops);
  return search.best();
}

}  // namespace

TEST_CASE("the search finds exactly the ops that a bug needs, and never drifts to another bug") {
  Scratch scratch;
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    const std::size_t culprits = 1 + seed % 4;
    FakeRunner runner(needing(culprits), 1 + seed % 3);
    const State best = reduced(random_program(seed, 10 + 3 * seed, culprits), runner, scratch);
    CHECK(best.program.graph.ops() == culprits);
    CHECK(best.verdict.signature == "the bug");
    CHECK(runner.idle());
  }
}

TEST_CASE("results are 1-minimal, and the same for any -j, when failure is not monotone") {
  Scratch scratch;
  const auto judge = [](const Program& program, int) {
    std::string ops;
    for (const auto& node : program.graph.nodes) ops += node.target;
    return count_op(program, "bug") == 2 && (program.graph.ops() == 30 || hash64(ops) % 3 == 0)
               ? crash("the bug")
               : Verdict{};
  };
  for (unsigned seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    const Program program = random_program(seed, 30, 2);
    FakeRunner alone(judge, 1);
    FakeRunner many(judge, 4);
    const State best = reduced(program, alone, scratch);
    CHECK(program_key(best.program, scratch.store) ==
          program_key(reduced(program, many, scratch).program, scratch.store));
    const Positions all = units(best.program.graph, best.recording);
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
        [&](const Program& program, int) {
          return count_op(program, "bug") == 3 && random() % 10 < 3 ? crash("the bug") : Verdict{};
        },
        2);
    minimal +=
        reduced(random_program(seed, 24, 3), runner, scratch, seed % 2 == 0).program.graph.ops() ==
                3
            ? 1
            : 0;
  }
  CHECK(minimal >= 9);
}

TEST_CASE("a search that is killed 20 times resumes to the same result, and repeats no trial") {
  Scratch scratch;
  const Program program = random_program(7, 60, 4);
  const auto path = scratch.folder.path() / "journal.jsonl";
  const auto attempt = [&](FakeRunner& runner, bool resume) {
    Journal journal(runner, scratch.store);
    journal.open(path, "setup", resume);
    return program_key(reduced(program, journal, scratch).program, scratch.store);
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
  CHECK_CONTAINS(error_of([&] { Journal(last, scratch.store).open(path, "another torch", true); }),
                 "journal.jsonl:1: was written with");
}

TEST_CASE("a blamed op is found in a few trials, however large the graph") {
  Scratch scratch;
  const Program program = random_program(1, 2000, 1);
  FakeRunner runner(needing(1), 1);
  Verdict hinted = crash("the bug");
  hinted.blame = {{std::ranges::find(program.graph.nodes, "bug0", &Node::op_name)->name}};
  Search search({program, runner.record(program, true).recording, hinted}, {hinted}, 0, runner,
                scratch.store);
  search.run(Pass::Stage::Ops);
  CHECK(search.best().program.graph.ops() == 1);
  CHECK(runner.finished < 12);
}

TEST_CASE("polishing finds a size threshold, and says what passes") {
  Scratch scratch;
  Program program = random_program(1, 1, 1);
  for (auto& input : program.graph.inputs)
    input.tensor = plain_tensor(input.name, dtype_named("float32"), {100});
  program.context.config = {{"torch._inductor.config.needed", Arg::boolean(true)},
                            {"torch._inductor.config.spare", Arg::boolean(true)}};
  FakeRunner runner(
      [](const Program& candidate, int) {
        const bool large =
            !candidate.graph.inputs.empty() && candidate.graph.inputs[0].tensor->sizes[0] >= 65;
        return large && candidate.context.config.contains("torch._inductor.config.needed")
                   ? crash("the bug")
                   : Verdict{};
      },
      2);
  Search search({program, runner.record(program, true).recording, crash("the bug")},
                {crash("the bug")}, 0, runner, scratch.store);
  search.run(Pass::Stage::Polish);
  CHECK(search.best().program.graph.inputs[0].tensor->sizes == Sizes{65});
  CHECK(search.best().program.context.config.size() == 1);
  CHECK(search.passing_variants() ==
        std::vector<std::string>{"at size 64 in place of 65",
                                 "without `torch._inductor.config.needed = True`"});
}

TEST_CASE("one bug gives one program, whatever the order and spare memory of its inputs") {
  Scratch scratch;
  const auto polished = [&](bool from_another_model) {
    Program program = random_program(1, 1, 1);
    Graph& graph = program.graph;
    graph.nodes[0].args = {Arg::ref("a"), Arg::ref("b")};
    graph.outputs = {Arg::ref(graph.nodes[0].name)};
    graph.inputs[0].tensor->strides = {0};
    if (from_another_model) {
      graph.inputs[0].tensor->storage.bytes = 400;
      std::swap(graph.inputs[0], graph.inputs[1]);
    }
    FakeRunner runner(
        [](const Program& candidate, int) {
          const auto broadcast = [](const Input& input) {
            return input.tensor->strides == Sizes{0} && input.tensor->sizes[0] > 1;
          };
          return std::ranges::any_of(candidate.graph.inputs, broadcast) ? crash("the bug")
                                                                        : Verdict{};
        },
        2);
    Search search({program, runner.record(program, true).recording, crash("the bug")},
                  {crash("the bug")}, 0, runner, scratch.store);
    search.run(Pass::Stage::Polish);
    return program_key(search.best().program, scratch.store);
  };
  CHECK(polished(false) == polished(true));
}

TEST_CASE("a cut value keeps its strides, offset and aliasing") {
  const Program program = random_program(3, 4, 4);
  Recording recording = FakeRunner(needing(4), 1).record(program, true).recording;
  for (auto& entry : recording.values)
    entry.second.tensor = {
        .sizes = {2}, .strides = {3}, .offset = 1, .storage = {.id = "shared", .bytes = 32}};
  Graph graph = program.graph;
  graph.nodes[3].args = {Arg::ref("n1"), Arg::ref("n2")};
  const Graph piece = cut(graph, recording, {3}, Expose::Sinks).value();
  REQUIRE(piece.inputs.size() == 2);
  CHECK(describe(*piece.inputs[0].tensor) == "f32[2] strides=(3,) offset=1");
  CHECK(piece.inputs[0].tensor->storage.id == piece.inputs[1].tensor->storage.id);
}

}  // namespace fxr
