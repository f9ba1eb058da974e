#include "harness/cudagraph/calls.hpp"

#include "harness/cudagraph/script.hpp"
#include "minifier/calls/subject.hpp"
#include "support.hpp"

namespace fxr {
namespace {

constexpr const char* kLoggedGraph = R"(
class G(torch.nn.Module):
    def forward(self, w: "f32[4]", state: "f32[4]"):
        a = w.sin()
        b = a * state
        c = state.add_(b)
        d = b.sum()
        return (b, d)
)";

constexpr const char* kCallLog =
    R"({"graph": "g", "values": {"a": LIKE}, "b": LIKE}, "c": LIKE}, "d": LIKE}}}
{"call": "g", "args": [LIKE, "input": 0, "kind": "parameter"}, LIKE, "input": 1, "kind": "fresh"}], "grad": false}
{"outs": ["out1_0", "out1_1"]}
{"drop": "out1_1"}
{"mark": true}
{"call": "g", "args": [LIKE, "input": 0, "kind": "parameter"}, {"held": "out1_0"}], "grad": false}
)";

Scenario logged(const std::string& more = "") {
  Scratch scratch;
  Loaded graphs = scratch.read_text(kLoggedGraph);
  graphs.entries[0].id = "g";
  const auto log =
      replace_all(kCallLog + more, "LIKE", R"({"shape": [4], "dtype": "float32", "on_cpu": false)");
  return scenario_of_calls(log, graphs).value();
}

}  // namespace

TEST_CASE("a program's calls become a scenario that is stored and read back whole") {
  const Scenario scenario = logged();
  const auto text = write_scenario(scenario);
  CHECK_CONTAINS(text,
                 "  - {drop: out1_1}\n  - mark_step\n  - {call: graph0, args: [parameter0, "
                 "out1_0], out: []}\n");
  Scratch scratch;
  CHECK(write_scenario(parse_scenario(text, "s", scratch.store)) == text);
  const auto script = scenario_script(scenario, "");
  CHECK_CONTAINS(script, "[out1_0, out1_1] = graph0(parameter0, torch.randn(4, device=device))");
  CHECK(!contains(script, "clone"));
}

TEST_CASE("what is held is read only if the program failed outside a call") {
  CHECK(!contains(write_scenario(logged()), "read"));
  CHECK_CONTAINS(write_scenario(logged(R"({"outs": ["out2_0", "out2_1"]})")), "{read: out1_0}");
  CHECK(logged(R"({"call": "lost", "args": [], "grad": false})").size() == logged().size());
}

TEST_CASE("each edit of a scenario keeps its calls fitting their graphs, and its writes") {
  const Failing<Scenario> start{logged(), {}};
  std::size_t valid = 0;
  for (const auto& pass : scenario_passes()) {
    for (const auto& proposal : pass.propose(start)) {
      const Scenario candidate = proposal.make().value();
      for (const Step& step : candidate.steps) {
        if (step.graph.empty()) continue;
        CHECK(step.args.size() == candidate.graphs.at(step.graph).inputs.size());
        ++valid;
      }
      if (pass.name == "outputs") CHECK_CONTAINS(write_scenario(candidate), "add_(");
    }
  }
  CHECK(valid > 20);
}

TEST_CASE("a scenario's inputs may be integers, buffers, or on the CPU") {
  Scratch scratch;
  const auto read = [&](const std::string& input) {
    return parse_scenario("buffers:\n  x: " + input +
                              "\ngraphs:\n  f: |\n    def f(x):\n        return x + 1\nsteps:\n  - "
                              "{call: f, args: [x]}\n",
                          "s", scratch.store);
  };
  CHECK_CONTAINS(scenario_script(read("{shape: [2], dtype: long, below: 9, device: cpu}"), ""),
                 "x = torch.randint(9, (2,))\ntorch._dynamo.mark_static_address(x)");
  CHECK_CONTAINS(error_of([&] { read("{shape: [2], dtype: word}"); }), "s:2: expected a dtype");
}

}  // namespace fxr
