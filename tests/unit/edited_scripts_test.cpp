#include <fmt/format.h>

#include "harness/config/settings.hpp"
#include "harness/formats/repro.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/guesses.hpp"
#include "harness/graph/unsupported.hpp"
#include "support.hpp"

namespace fxr {
namespace {

std::string inputs_in(const Graph& graph) {
  std::vector<std::string> parts;
  for (const auto& input : graph.inputs)
    parts.push_back(input.tensor ? describe(*input.tensor) : to_python(input.scalar));
  return join(parts, "; ");
}

std::string inputs_in(const Loaded& loaded, std::size_t entry = 0) {
  return inputs_in(loaded.entries.at(entry).runnable.graph);
}

/// A dump's class, which takes `x` and `y`.
std::string adding_script(const std::string& init = "pass",
                          const std::string& call = "torch.ops.aten.add.Tensor(x, y)") {
  return fmt::format(
      "import torch\nfrom torch._dynamo.testing import rand_strided\n"
      "class Repro(torch.nn.Module):\n    def __init__(self):\n        {}\n"
      "    def forward(self, x, y):\n        return ({},)\n",
      init, call);
}

constexpr std::string_view kTwoArguments = "args = [torch.randn(2), torch.randn(3)]\n";

}  // namespace

TEST_CASE("inputs are found however a script gathers them") {
  Scratch scratch;
  CHECK(inputs_in(scratch.read(dump("edited/args_append.py"))) == "f32[5]");
  for (const std::string ending :
       {"args = []\nargs += [torch.randn(2, 3)]\nargs.extend([torch.ones(3).long()])",
        "a = torch.rand((2, 3))\nb = torch.randint(0, 9, (3,))\nargs = (a, b)",
        "rows, kind = 2, torch.int64\nshape = [rows, rows + 1]\n"
        "args = [torch.empty(shape)] + [torch.zeros(3, dtype=kind)]",
        "inputs = [torch.ones(6).view(2, -1), torch.arange(3)]\nmod = Repro()\nmod(*inputs)",
        "junk = load_it()\nfast = torch.compile(Repro())\n"
        "print(fast(torch.randn(3, 2).t().contiguous(), torch.full((3,), 7)))"}) {
    CAPTURE(ending);
    CHECK(inputs_in(scratch.read_text(adding_script() + ending)) == "f32[2, 3]; i64[3]");
  }
  CHECK_CONTAINS(
      error_of([&] { scratch.read_text(adding_script() + "a = torch.load('a')\nargs = [a, a]"); }),
      "graph.py:9: a cannot be worked out");
}

TEST_CASE("a program is not taken for one call of a graph") {
  CHECK_THROWS_AS(
      Scratch().read_text("import torch\nclass Repro(torch.nn.Module):\n    def forward(self, x):\n"
                          "        return x.sin()\nfast = torch.compile(Repro())\n"
                          "fast(torch.randn(2))\nfast(torch.randn(3))\n"),
      IsAProgram);
}

TEST_CASE("a script's variables stand for their constants") {
  Scratch scratch;
  CHECK(
      scratch.read(dump("edited/backend_variable.py")).entries[0].runnable.context.backend->name ==
      "inductor");
  const auto read = [&](const std::string& ending) {
    return scratch.read_text(adding_script() + std::string(kTwoArguments) + ending);
  };
  const Loaded named = read(
      "which = 'aot_eager'\nwidth = 256\ntorch._inductor.config.cpp.simdlen = width\n"
      "with torch.autocast('cpu'):\n    torch.compile(Repro(), backend=which)");
  const Context& context = named.entries[0].runnable.context;
  CHECK(context.backend->name == "aot_eager");
  CHECK(context.config.at("torch._inductor.config.cpp.simdlen").integer == 256);
  CHECK(to_python(context.modes.at(kAutocast)) == R"({"cpu": "bfloat16"})");
  CHECK(named.warnings.empty());
  CHECK_CONTAINS(read("torch.compile(Repro(), backend=mine)").warnings.at(0),
                 R"(the backend "<mine>" is not known)");
}

TEST_CASE("layers are read by any of their names, and go where their module goes") {
  Scratch scratch;
  CHECK(inputs_in(scratch.read(dump("edited/qualified_layer.py"))) ==
        "f32[3, 4]; f32[2, 4] requires_grad; f32[2] requires_grad");
  CHECK_CONTAINS(graph_source(scratch.graph(dump("edited/loss_layer.py"))), "mse_loss(x, x)");
  for (const auto& input : scratch.graph(dump("edited/module_cuda.md")).inputs)
    CHECK(input.tensor->device == "cuda");
  const auto weight = [&](const std::string& ending) {
    const auto script = adding_script("self.fc = nn.Linear(2, 1, False)", "self.fc(x)");
    return describe(*scratch.read_text(script + std::string(kTwoArguments) + ending)
                         .entries[0]
                         .runnable.graph.inputs.at(2)
                         .tensor);
  };
  CHECK(weight("mod = Repro()\nmod.cuda(1).half()") == "f16[1, 2] cuda:1 requires_grad");
  CHECK(weight("where = 'cuda'\nmake_fx(Repro().to(device=where))") ==
        "f32[1, 2] cuda requires_grad");
  CHECK(weight("mod = Repro()\nother.cuda()") == "f32[1, 2] requires_grad");
}

TEST_CASE("functions are read as FX names them") {
  Scratch scratch;
  CHECK(scratch.graph(dump("edited/math_floor.py")).nodes.at(1).target == "math.floor");
  CHECK(scratch.graph(dump("2.14.1/interpolate_forward_runnable.py")).nodes.at(2).target ==
        "math.trunc");
  for (const std::string call :
       {"math_factorial(x)", "_operator_attrgetter('a')", "torch.Tensor.apply_(x, y)"}) {
    CHECK_CONTAINS(error_of([&] { scratch.read_text(adding_script("pass", call)); }),
                   "is not an allowed call");
  }
}

TEST_CASE("annotations need no quotes, and attributes no names that Python allows") {
  CHECK(
      inputs_in(Scratch().read_text(
          "class G(torch.nn.Module):\n    def forward(self, n: Sym(s0), x: f32[s0, 3], y: i64[]):\n"
          "        w: \"f16[3]\" = getattr(self.layers, \"0\").weight\n        return (x * "
          "w,)\n")) == "8; f32[8, 3] dynamic=(0,); i64[]; f16[3]");
}

TEST_CASE("each script in a file keeps its own inputs") {
  Scratch scratch;
  const auto text = read_file(dump("edited/two_scripts.py"));
  const auto second = text.rfind("import torch\n");
  for (const std::string& variant :
       {text, replace_all(text, "import ", "# "),
        "One:\n```\n" + text.substr(0, second) + "```\nTwo:\n```python\n" + text.substr(second) +
            "```\n"}) {
    const Loaded loaded = scratch.read_text(variant);
    REQUIRE(loaded.entries.size() == 2);
    CHECK(inputs_in(loaded, 0) == "f32[2, 3]");
    CHECK(inputs_in(loaded, 1) == "i64[4, 5, 6]");
  }
  const auto first = dump("2.14.1/cond_symbool_runnable.py");
  const auto other = dump("2.14.1/interpolate_forward_runnable.py");
  const Loaded joined =
      scratch.read_text(read_file(other) + "\n" + read_file(first) + "\n" + read_file(other));
  REQUIRE(joined.entries.size() == 3);
  CHECK(inputs_in(joined, 1) == inputs_in(scratch.graph(first)));
  CHECK(joined.entries[1].runnable.graph.bodies.size() == 2);
  CHECK(inputs_in(joined, 2) == inputs_in(scratch.graph(other)));
}

TEST_CASE("a value that a dump lacks is guessed aloud") {
  Scratch scratch;
  const Loaded sized = scratch.read(dump("edited/symint_none.py"));
  CHECK(inputs_in(sized) == "5; 13; f32[5] dynamic=(0,); f32[13, 1] dynamic=(0,)");
  CHECK_CONTAINS(join(sized.warnings, "\n"), "no value for the input total; using 13");
  Graph graph = sized.entries[0].runnable.graph;
  CHECK(apply_guess({{"u0", Arg::number(2)}}, graph));
  CHECK(describe(*graph.inputs[3].tensor) == "f32[7, 1] dynamic=(0,)");

  // Older torch leaves only a comment.
  const auto text = read_file(dump("2.14.1/cond_symbool_runnable.py"));
  for (const auto& variant : {text, replace_all(text, "reader.unsupported('gt')  #", "# gt was")}) {
    const Loaded loaded = scratch.read_text(variant);
    CHECK(inputs_in(loaded) == "6; True; f32[6] dynamic=(0,); f32[6] dynamic=(0,)");
    CHECK_CONTAINS(loaded.warnings.at(0), "no value for the input gt; using True");
  }
}

TEST_CASE(
    "generated values are valid as a generator's state, as repeats and as unchecked indices") {
  Scratch scratch;
  Graph graph = scratch.graph(dump("2.14.1/checkpoint_rng_runnable.py"));
  choose_fills(graph, 0, {});
  CHECK_FALSE(fill_integers(graph, 1));
  CHECK(graph.inputs[1].tensor->storage.fill.kind == Fill::Kind::RngState);
  retarget(graph, "cuda");
  CHECK(describe(*graph.inputs[1].tensor) == "u8[16]");

  const auto calling = [&](const std::string& call) {
    return scratch
        .read_text(adding_script("pass", "torch.ops.aten." + call) +
                   "args = [((3,), (1,), torch.int64, 'cpu'), ((2,), (1,), torch.int64, 'cpu')]")
        .entries[0]
        .runnable.graph;
  };
  const Tensor repeats = *calling("repeat_interleave.Tensor(y, output_size=7)").inputs[1].tensor;
  CHECK(TensorStore::gather(repeats) == std::string("\4\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0", 16));
  graph = calling("_unsafe_masked_index.default(x, None, [y], 0)");
  choose_fills(graph, 0, {});
  CHECK(graph.inputs[1].tensor->storage.fill.high == 3);
}

TEST_CASE("what torch wrote and cannot be run is read, with the reason") {
  Scratch scratch;
  const auto why = [&](const std::string& text) {
    return why_unsupported(scratch.read_text(text).entries.at(0).runnable);
  };
  const auto calling = [&](const std::string& call, const std::string& init = "pass") {
    return why(adding_script(init, call) + std::string(kTwoArguments));
  };
  for (const auto* name : {"edited/graphsafe_runnable.py", "2.14.1/foreach_map_runnable.py"})
    CHECK(why(read_file(dump(name))).empty());
  CHECK_CONTAINS(
      calling("torch.ops.higher_order.with_effects(x, torch.ops.higher_order.call_torchbind)"),
      "needs an object");
  CHECK_CONTAINS(calling("torch.ops.higher_order.invoke_quant(x, y)"), "has options");
  CHECK_CONTAINS(calling("torch._C._functorch._add_batch_dim(x, 0, 1)"), "_add_batch_dim");
  CHECK_CONTAINS(calling("torch.ops.aten.uniform.default(x, **{'from': 1})"), "from=");
  CHECK_CONTAINS(calling("self.rnn(x)", "self.rnn = LSTM(2, 2)"), "self.rnn is a module");
  CHECK_CONTAINS(why("class G(torch.nn.Module):\n  def forward(self, x: \"DTensor(f32[2], "
                     "S(0))\"):\n    return (x,)"),
                 "x is a DTensor");
  CHECK_CONTAINS(why("Repro is not generated due to existence of BackwardState in graph input"),
                 "torch wrote no graph");
  CHECK_CONTAINS(
      why_unsupported(scratch.read(dump("2.14.1/sparse_export.pt2")).entries.at(0).runnable),
      "x is a sparse tensor");
}

TEST_CASE("a graph from any card is run on the one that a trial sees") {
  Scratch scratch;
  Runnable runnable = scratch.read(dump("edited/rank1_readable.py")).entries[0].runnable;
  apply_settings({}, runnable);
  CHECK(inputs_in(runnable.graph) == "f32[2] cuda:0");

  Graph graph =
      scratch
          .read_text(adding_script("pass", "x.cuda(3) + torch.ones(2, device=2).to('cuda:5')") +
                     "args = [torch.ones(2), torch.ones(2, device='cuda:7')]")
          .entries[0]
          .runnable.graph;
  CHECK(move_to_first_card(graph) == 4);
  CHECK(inputs_in(graph) == "f32[2]; f32[2] cuda:0");
  CHECK_FALSE(contains_any(graph_source(graph), {"cuda:2", "cuda:3", "cuda:5", ".cuda("}));
}

}  // namespace fxr
