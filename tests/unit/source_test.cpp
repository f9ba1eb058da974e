#include "harness/graph/unsupported.hpp"
#include "minifier/source/passes/passes.hpp"

#include "harness/formats/script/paste.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/fresh.hpp"
#include "minifier/source/start.hpp"
#include "minifier/steps/step.hpp"
#include "support.hpp"

namespace fxr {
namespace {

struct SourcePasses {
  Workspace workspace;
  Pool pool{workspace};
  Parser parser{FXREDUCE_PYTHON, {}, pool};

  /// What a pass proposes, with each program on one line.
  std::vector<std::string> proposed(SourceProposals (*pass)(const Parsed&), const std::string& text,
                                    bool checks_itself = false) {
    std::vector<std::string> texts;
    for (const auto& proposal :
         pass(*std::make_shared<Parsed>(Source{text}, parser.parse(text), checks_itself))) {
      if (const auto source = proposal.make())
        texts.push_back(
            replace_all(std::string(trim(parser.parse(source->text)->text)), "\n", "; "));
    }
    return texts;
  }

  bool proposes(SourceProposals (*pass)(const Parsed&), const std::string& text,
                const std::string& wanted) {
    const auto texts = proposed(pass, text);
    UNSCOPED_INFO(join(texts, "\n"));
    return std::ranges::count(texts, wanted) > 0;
  }
};

}  // namespace

TEST_CASE_METHOD(SourcePasses, "an edit takes the definitions that only its code needed") {
  CHECK(proposes(propose_parts,
                 "import os, math\nclass A:\n  pass\na = A()\na.b = math.pi\nprint(os.sep, a)",
                 "import os; print(os.sep)"));
  CHECK(proposes(propose_statements, "def run(): pass\ny = run()\nprint(y)",
                 "def run():;     pass; y = run()"));
}

TEST_CASE_METHOD(SourcePasses, "only statements that took most of the time are tried away") {
  const auto quicker = [](const Parsed& parsed) {
    return propose_quicker(parsed, {{"1", 4.0}, {"3", 20.0}, {"4", 20.0}, {"5", 1.0}}, 25);
  };
  CHECK(proposed(quicker, "load()\nfor i in steps:\n  train()\n  test()\nrun()") ==
        std::vector<std::string>{"load(); run()"});
}

TEST_CASE_METHOD(SourcePasses, "a program that checks itself keeps the seeds of its generators") {
  for (const auto& candidate : proposed(propose_parts, "assert Random(3).random()", true))
    CHECK(!contains(candidate, "Random()"));
  for (const auto& candidate :
       proposed(propose_statements, "import random\nrandom.seed(3)\nassert random.random()", true))
    CHECK(contains(candidate, "seed(3)"));
}

TEST_CASE_METHOD(SourcePasses, "a parameter goes with arguments that are passed above its class") {
  CHECK(proposes(
      propose_parameters,
      "def g():\n  z = m\n  z(1)\nclass M:\n  def forward(self, x): pass\nm = M()",
      "def g():;     z = m;     z(); class M:;     def forward(self):;         pass; m = M()"));
}

TEST_CASE_METHOD(SourcePasses, "a script that could notice the standby's imports gets none") {
  const auto notices = [&](const std::string& text) {
    return notices_imports(*parser.parse(text),
                           {"torch.utils.checkpoint", "torch.distributed.tensor"});
  };
  CHECK(notices("import torch\ntorch.utils.checkpoint.checkpoint(f)"));
  CHECK(notices("import torch.distributed as dist\ndist.tensor.ones(2)"));
  CHECK(notices("import os\nos.environ['TORCH_LOGS'] = 'guards'\nimport torch"));
  CHECK(!notices("import torch\ntorch.compile(torch.sin)(torch.tensor(1))"));
  CHECK(!notices("from torch.utils.checkpoint import checkpoint\ncheckpoint(f)"));
}

TEST_CASE_METHOD(SourcePasses, "no edit leaves a name undefined") {
  CHECK(proposed(propose_statements, "a = input()\nprint(a)") ==
        std::vector<std::string>{"pass", "pass"});
}

TEST_CASE_METHOD(SourcePasses, "blocks are unwrapped, and sliced by their last statement") {
  CHECK(proposes(propose_blocks, "def f(x):\n  for i in x:\n    if i:\n      print(i)",
                 "def f(x):;     i = x[0];     if i:;         print(i)"));
  CHECK(proposes(propose_blocks, "if a:\n  b()\nelif c:\n  d()", "if c:;     d()"));
  CHECK(proposes(propose_slices, "def f(x):\n  a = x.a()\n  b = x.b()\n  x.c()\n  return a",
                 "def f(x):;     a = x.a();     return a"));
}

TEST_CASE_METHOD(SourcePasses, "a parameter and a result go with their other ends") {
  CHECK(proposes(propose_parameters, "def f(a, b=1):\n  return b\ng = wrap(f)\ng(1, b=2)",
                 "def f(b=1):;     return b; g = wrap(f); g(b=2)"));
  CHECK(proposes(propose_parameters, "def f(a, b):\n  return b\nargs = (1, 2)\nf(*args)",
                 "def f(b):;     return b; args = (2,); f(*args)"));
  CHECK(proposes(propose_results, "def f():\n  return 1, 2\na, b = f()\nprint(b)",
                 "def f():;     return 2; b = f(); print(b)"));
}

TEST_CASE_METHOD(SourcePasses, "calls, variables and classes are inlined as a person would") {
  CHECK(proposes(propose_inlined, "def f(a):\n  return a * 2\nprint(f(1 + 2))",
                 "print((1 + 2) * 2)"));
  CHECK(proposes(propose_inlined, "def main(n):\n  if n:\n    print(n)\nmain(3)",
                 "n = 3; if n:;     print(n)"));
  CHECK(proposes(propose_inlined, "x = a + b\nx = x * 2\nuse(x, x)", "x = (a + b) * 2; use(x, x)"));
  CHECK(proposes(
      propose_functions,
      "class Net:\n  def forward(self, x):\n    return x + self.k\nnet = Net()\nnet.k = 2\nnet(1)",
      "def net(x):;     return x + k; k = 2; net(1)"));
}

TEST_CASE_METHOD(SourcePasses, "inlining reaches nested calls, tuples, contexts and arguments") {
  CHECK(proposes(propose_inlined, "def f(a):\n  return a * 2\nprint(f(1), f(3))",
                 "print(1 * 2, 3 * 2)"));
  CHECK(proposes(propose_inlined, "def f(a):\n  a.g()\n  return a + 1\nassert f(b) * 2",
                 "a = b; a.g(); assert (a + 1) * 2"));
  CHECK(proposes(propose_inlined, "import m\na, b = m.f(), g()\nuse(a, b, b)",
                 "import m; b = g(); use(m.f(), b, b)"));
  CHECK(proposes(propose_inlined,
                 "import c\n@c.contextmanager\ndef on(m):\n  m.start()\n  try:\n    yield\n"
                 "  finally:\n    m.stop()\nwith on(x):\n  a()\n  b()",
                 "m = x; m.start(); try:;     a();     b(); finally:;     m.stop()"));
  const std::string net =
      "class Net:\n  def __init__(self, n, k=2):\n    self.w = n * k\n"
      "  def forward(self, x):\n    return x + self.w\n";
  CHECK(proposes(propose_functions, net + "net = Net(3)\nnet(1)",
                 "def net(x):;     return x + w; k = 2; n = 3; w = n * k; net(1)"));
  CHECK(proposes(propose_functions, net + "net = Net(3)",
                 "class Net:;     def forward(self, x):;         return x + self.w; net = Net(); "
                 "k = 2; n = 3; net.w = n * k"));
  CHECK(proposes(propose_functions, net + "run(Net(3))",
                 "def net(x):;     return x + w; k = 2; n = 3; w = n * k; run(net)"));
}

TEST_CASE_METHOD(SourcePasses, "statements are spelt so that more can be taken away") {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"m.compile(dynamic=True)", "m = torch.compile(m, dynamic=True)"},
           {"m.register_buffer('b', x, persistent=False)", "m.b = x"},
           {"a, b = f()\nprint(b)", "b = f()[1]; print(b)"},
           {"t += a - b", "t = a - b"},
           {"print(f'loss {f(x):.2f}')", "print(f(x))"},
           {"print(f'step {n}')", "print('step ')"},
           {"F.mse_loss(a + b, c)", "(a + b).sum()"},
           {"check([f() for _ in a], [g() for _ in a])", "check(f(), g())"},
           {"f(*(a, b), c)", "f(a, b, c)"},
           {"c = torch.compile(m)\nc._orig_mod(x)", "c = torch.compile(m); m(x)"}})
    CHECK(proposes(propose_spellings, before, after));
  CHECK(proposes(propose_blocks, "for n in (5, 1):\n  f(n)", "n = (5, 1)[-1]; f(n)"));
  CHECK(proposes(propose_blocks, "for x in load():\n  f(x)", "x = next(iter(load())); f(x)"));
}

TEST_CASE_METHOD(SourcePasses, "a made-up tensor is made outside the function that uses it") {
  const auto with_value = [](const Parsed& parsed) {
    const Syntax& call = *parsed.find({"Call"}).at(0);
    return propose_constants(parsed, {{call.start, call.end, Json::array({"torch.randn(2)"})}});
  };
  CHECK(proposed(with_value, "import torch\ndef f(x):\n  y = x.layer()\n  return y") ==
        std::vector<std::string>{
            "import torch; x2 = torch.randn(2); def f(x):;     y = x2;     return y"});
}

TEST_CASE_METHOD(SourcePasses, "an import stays that only a fresh interpreter would miss") {
  const std::string setting = "torch._functorch.config.a = 0";
  for (const auto& text :
       proposed(propose_statements, "import torch\nimport torch._functorch.config\n" + setting))
    CHECK((!contains(text, setting) || contains(text, "import torch._functorch.config")));
}

TEST_CASE_METHOD(SourcePasses, "sizes shrink together, but not those of a check or a kernel") {
  CHECK(proposed(propose_smaller_numbers, "f(24, 3).view(24)\nassert n < 24") ==
        std::vector<std::string>{"f(2, 3).view(2); assert n < 24"});
  CHECK(proposes(propose_smaller_numbers, "f([1, 2, 3, 4, 5, 6])", "f([4, 5, 6])"));
  CHECK(proposed(propose_smaller_numbers, "import triton\nlaunch(torch.ones(6144))").empty());
}

TEST_CASE_METHOD(SourcePasses, "what keeps a check true, or a deletion small, is never edited") {
  for (const auto& text :
       proposed(propose_parts, "check(a, b, atol=0.1)\nrmtree(join(root, name))"))
    CHECK((contains(text, "rmtree(join(root, name))") &&
           contains(text, "check(") == contains(text, "atol=0.1")));
  for (const auto& text :
       proposed(propose_statements, "torch.manual_seed(0)\nf(torch.randn(1))", true))
    CHECK_CONTAINS(text, "manual_seed");
}

TEST_CASE_METHOD(SourcePasses, "spans count bytes, whatever the text and its encoding") {
  CHECK(proposes(propose_parts, "print('\xC3\xA9\xF0\x9F\x92\xA5', f(x))",
                 "print('\xC3\xA9\xF0\x9F\x92\xA5', x)"));
  const Scratch scratch;
  const auto file = scratch.write("a.py", "# coding: latin-1\r\n\r\nif 1:\r\n\tx = '\xE9'\r\n");
  CHECK(parser.read(file)->text == "if 1:\n    x = '\xC3\xA9'\n");
  CHECK(parser.read(file)->first_lines == std::vector<std::size_t>{3, 4});
  CHECK_CONTAINS(error_of([&] { parser.read(scratch.write("b.py", "x = 1\ndef (")); }), "b.py:2: ");
}

TEST_CASE("a command's script, module or code is found behind the interpreter's flags") {
  const Scratch scratch;
  make_directory(scratch.folder.path() / "pkg");
  const auto file = scratch.write("pkg/train.py", "");
  const auto invoked = [&](std::vector<std::string> argv) {
    return invocation_of({.argv = std::move(argv), .cwd = scratch.folder.path()});
  };
  const Invocation script = invoked({"python", "-X", "dev", "-u", "pkg/train.py", "-m", "x"});
  CHECK(fs::equivalent(script.file, file));
  CHECK(script.argv == std::vector<std::string>{"pkg/train.py", "-m", "x"});
  CHECK(invoked({"python", "-um", "pkg.train"}).package == "pkg");
  CHECK(invoked({"python", "-c", "print(1)", "a"}).code == "print(1)");
  CHECK_CONTAINS(invoked({"python", "-mpytest"}).code, "run_module(\"pytest\"");
  CHECK_THROWS_AS(invoked({"python"}), Unavailable);
}

TEST_CASE("a relative PYTHONPATH leads to the user's modules, and an MPI rank is not rerun") {
  const Scratch scratch;
  const auto folder = fs::canonical(scratch.folder.path());
  scratch.write("app.py", "");
  ProgramRun run{.argv = {"python", "app.py"}, .cwd = folder, .env = {{"PYTHONPATH", "src"}}};
  setenv("PYTHONPATH", "src", 1);
  CHECK(invocation_of(run).roots.back() == folder / "src");
  unsetenv("PYTHONPATH");
  require_rerun(run);
  run.env["OMPI_COMM_WORLD_SIZE"] = "4";
  CHECK_THROWS_AS(require_rerun(run), Unavailable);
}

TEST_CASE("one guard of an export is not taken for another") {
  const auto failed = [](const std::string& guard) {
    return classify_source({.exit = {.code = 1},
                            .result = JobResult{.exception = "AssertionError",
                                                .message = "Guard failed: " + guard,
                                                .frames = Frames{}}});
  };
  const Verdict real = failed("x.size()[0] // 4 != 1");
  CHECK(same_failure(real, failed("x.size()[0] // 2 != 1"), Match::Wording));
  CHECK(!same_failure(real, failed("x.size()[0] == 20"), Match::Wording));
}

TEST_CASE("a graph counts only if it fails as its program did") {
  const auto raised = [](const std::string& type, const std::string& file,
                         const std::string& phase) {
    const FinishedJob ended{.exit = {.code = 1},
                            .result = JobResult{.exception = type,
                                                .message = "no",
                                                .frames = std::vector<Frame>{{file, 1, "f"}}},
                            .phase = phase};
    return phase.empty() ? classify_source(ended) : classify(ended, false);
  };
  const auto explaining = [](plan::Step step, const Verdict& failure) {
    return wanted_by(step, {.run = {.verdict = failure}, .bundle = {}, .failed_calls = {{failure}}},
                     nullptr)
        .explains;
  };
  const std::string inductor = "/site-packages/torch/_inductor/a.py";
  const Verdict wrong{.outcome = Outcome::Mismatch};
  const auto of_compiler = explaining(plan::Step::FailingGraph, raised("KeyError", inductor, ""));
  CHECK(of_compiler(raised("KeyError", inductor, "lowering")));
  CHECK(!of_compiler(raised("IndexError", inductor, "lowering")));
  CHECK(!of_compiler(wrong));
  const auto of_check = explaining(plan::Step::WrongGraph, raised("AssertionError", "app.py", ""));
  CHECK((of_check(wrong) && !of_check(raised("AssertionError", inductor, "run"))));
  const auto of_crash =
      explaining(plan::Step::FailingGraph, {.outcome = Outcome::Crash, .signal = "SIGFPE"});
  CHECK(!of_crash({.outcome = Outcome::Crash, .signal = "SIGSEGV"}));
}

TEST_CASE("a report's program is its Python blocks, on their own lines") {
  const std::string report =
      "It fails:\n> ```python\n> import torch\n> ```\nthen\n> ```py\n> torch.compile(f)()\n> ```\n"
      "> ```\n> Traceback (most recent call last):\n> ```\n";
  CHECK(pasted_program(report) == "\n\nimport torch\n\n\n\ntorch.compile(f)()\n\n");
  CHECK(!pasted_program("import torch\nprint(1)\n"));
  Scratch scratch;
  CHECK_CONTAINS(error_of([&] { scratch.read_text(report); }), "--allow-code");
}

TEST_CASE("the allow-list is not for a graph that the user trusts") {
  Scratch scratch;
  const auto file = scratch.write(
      "g.py",
      "class G(torch.nn.Module):\n    def forward(self, x: \"f32[2]\"):\n"
      "        n = torch._C._functorch._jvp_increment_nesting()\n        return (x,)\n");
  CHECK_CONTAINS(why_unsupported(scratch.read(file).entries.at(0).runnable),
                 "_jvp_increment_nesting");
  CHECK(read_input(file, {.store = scratch.store, .allow_code = true})
            .entries[0]
            .runnable.context.trusted);
}

}  // namespace fxr
