#include "harness/formats/repro.hpp"
#include "harness/formats/runnable_json.hpp"
#include "minifier/share/paths.hpp"
#include "support.hpp"

namespace fxr {
namespace {

constexpr const char* kThreeOps = R"(
class G(torch.nn.Module):
    def forward(self, x: "f32[4, 6]", y: "f32[4, 6]"):
        a = x[:, 1:]
        b = torch.sin(a)
        c = torch.cat([b, y], 1)
        return (c,)
)";

Runnable three_ops(Scratch& scratch) {
  Runnable runnable = scratch.read_text(kThreeOps).entries[0].runnable;
  for (auto& input : runnable.graph.inputs) input.tensor->storage.guessed = false;
  return runnable;
}

/// Writes it, checks that it is read back as the same trial, and returns the script.
std::string round_trip(const Runnable& runnable, const std::string& shown_in, Scratch& scratch) {
  const Repro repro =
      plain_repro(runnable, {.message = "wrong", .fair_test = FairTest{shown_in, 0.001}},
                  scratch.store)
          .value();
  CAPTURE(repro.script);
  const auto folder = scratch.folder.path() / "out";
  make_directory(folder);
  write_repro(repro, folder);
  const Loaded loaded = scratch.read(folder / "repro.py");
  CHECK(loaded.warnings.empty());
  const auto stored = [](const Runnable& one) {
    return encode(Runnable{canonical(one.graph), one.context});
  };
  CHECK(Json::diff(stored(runnable), stored(loaded.entries.at(0).runnable)).dump() == "[]");
  CHECK(code_lines(repro.script) <= 15);
  CHECK(!contains(repro.script, "torch._"));
  return repro.script;
}

}  // namespace

TEST_CASE("a plain repro is short and public, and is read back as the same trial") {
  Scratch scratch;
  Runnable runnable = three_ops(scratch);
  Context& context = runnable.context;
  CHECK_CONTAINS(round_trip(runnable, "outputs", scratch),
                 "    getitem = x0[:, 1:]\n    sin = torch.sin(getitem)\n    return "
                 "torch.cat([sin, x1], 1)\n");
  context.accuracy.check = true;
  CHECK_CONTAINS(round_trip(runnable, "outputs", scratch),
                 "torch.testing.assert_close(got, forward(x0, x1), ");
  CHECK_CONTAINS(round_trip(runnable, "inputs", scratch), "(forward(*theirs), theirs)");
  context.config["torch._inductor.config.cpp.simdlen"] = Arg::number(1);
  CHECK_CONTAINS(round_trip(runnable, "outputs", scratch), R"(options={"cpp.simdlen": 1})");
  runnable.graph.inputs[0].tensor->requires_grad = true;
  CHECK_CONTAINS(round_trip(runnable, "outputs", scratch), "with torch.no_grad():");
  context.grad = context.backward = true;
  CHECK_CONTAINS(round_trip(runnable, "gradients", scratch),
                 "torch.autograd.grad(forward(x0, x1).sum(), [x0])");
  CHECK_CONTAINS(round_trip(runnable, "inputs", scratch),
                 "(torch.autograd.grad(forward(*theirs).sum(), [theirs[0]]), theirs)");
}

TEST_CASE("a backward pass with nothing to differentiate does not cost the plain form") {
  Scratch scratch;
  Runnable runnable = three_ops(scratch);
  runnable.context.grad = runnable.context.backward = true;
  CHECK(plain_repro(runnable, {.time_limit = 20}, scratch.store)
            .value()
            .script.ends_with("\ntorch.compile(forward)(x0, x1)\n"));
}

TEST_CASE("a ZeroTensor is made through the public API") {
  Scratch scratch;
  Runnable runnable = three_ops(scratch);
  runnable.graph.inputs[1].tensor->zero = true;
  runnable.graph.inputs[1].tensor->storage.fill = {.kind = Fill::Kind::Constant};
  CHECK_CONTAINS(round_trip(runnable, "outputs", scratch), "x1.sgn()");
}

TEST_CASE("the body of a scan is written as a module, and that of a cond as a function") {
  Scratch scratch;
  const auto calling = [&](const std::string& call) {
    Runnable runnable = scratch
                            .read_text(R"(
class G(torch.nn.Module):
    def forward(self, x: "f32[4]", y: "f32[2, 4]"):
        step = self.step
        a = torch.ops.higher_order.)" + call +
                                       R"(
        b = a[0]
        d = torch.cos(b)
        return (d,)

    class step(torch.nn.Module):
        def forward(self, x: "f32[4]", y: "f32[4]"):
            c = torch.sin(x)
            return (c,)
)")
                            .entries[0]
                            .runnable;
    std::string script = plain_repro(runnable, {}, scratch.store).value().script;
    CHECK(graph_source(canonical(scratch.read_text(script).entries.at(0).runnable.graph)) ==
          graph_source(canonical(runnable.graph)));
    return script;
  };
  CHECK_CONTAINS(calling("scan(step, [x], [y], [])"), "@torch.fx.symbolic_trace\ndef body0(");
  CHECK(!contains(calling("cond(True, step, step, (x, x))"), "symbolic_trace"));
}

TEST_CASE("there is no plain form where it would not be a fair test") {
  Scratch scratch;
  Runnable runnable = three_ops(scratch);
  runnable.context.accuracy.check = true;
  CHECK(!plain_repro(runnable, {.message = "wrong"}, scratch.store));
  runnable.context = {.level = Level::Aten};
  CHECK(!plain_repro(runnable, {}, scratch.store));
}

TEST_CASE("a report keeps no path of the user's") {
  CHECK(without_paths(R"(File "/home/a b/run/app.py", line 3)") == R"(File "app.py", line 3)");
  CHECK(without_paths("at /srv/v/lib/python3.11/site-packages/torch/nn/x.py:7") ==
        "at torch/nn/x.py:7");
  CHECK(without_paths("g++ -I/home/me/include /tmp/me/k.cpp") == "g++ -I... k.cpp");
  CHECK(without_paths("os.chdir('/home/me/secret project')") == "os.chdir('...')");
  const std::string innocent = "x / y /z and a/b/c, at https://example.org/a/b";
  CHECK(without_paths(innocent) == innocent);
}

}  // namespace fxr
