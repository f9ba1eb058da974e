#include "minifier/workaround/bench.hpp"
#include "support.hpp"

namespace fxr {
namespace {

/// A user's file, with one guilty line and one that calls compiled code.
struct Project {
  Project(const std::string& text, std::size_t guilty, std::size_t call)
      : file(scratch.write("app.py", text)),
        locations{.files = files,
                  .script = file,
                  .guilty = {{file, guilty}},
                  .calls = {{file, call}},
                  .own = {file}} {}

  /// The new text under the first change whose description holds `what`.
  [[nodiscard]] std::string after(const Amendments& changes, std::string_view what) const {
    const auto found = std::ranges::find_if(
        changes, [&](const Amendment& change) { return contains(change.what, what); });
    return found == changes.end() ? "no such change" : found->files.at(file);
  }

  Scratch scratch;
  Workspace workspace;
  Pool pool{workspace};
  Parser parser{FXREDUCE_PYTHON, {}, pool};
  SourceFiles files{parser};
  fs::path file;
  Locations locations;
};

constexpr const char* kUsersProgram = R"("""Trains."""
from torch import nn, compile

def f(x, y):
	if x.dim(): y = (x %
		y)  # naïve
	return y

@torch.compile(mode="reduce-overhead", fullgraph=False)
def g(x): return x
for _ in range(3):
    a, b = g(x)  # two
)";

}  // namespace

TEST_CASE("changes keep the layout of the user's file, and import torch where it is missing") {
  Project project(kUsersProgram, 6, 12);
  project.locations.cuda_graphs = true;
  const auto outside = project.after(leave_with_expression(project.locations), "x %");
  CHECK_CONTAINS(outside, "compile\nimport torch\n\ndef");
  CHECK_CONTAINS(outside, "y = (torch.compiler.disable(lambda: x %\n\t\ty)())  # naïve\n");
  CHECK_CONTAINS(project.after(leave_with_block(project.locations), "break"),
                 "if x.dim(): torch._dynamo.graph_break(); y = (");
  CHECK_CONTAINS(project.after(copy_tensors(project.locations), "a and b"),
                 "g(x)  # two\n    a = a.clone()\n    b = b.clone()\n");
  CHECK_CONTAINS(project.after(mark_steps(project.locations), "mark"),
                 "(3):\n    torch.compiler.cudagraph_mark_step_begin()\n    a, b");
  CHECK_CONTAINS(project.after(compile_otherwise(project.locations), "aot_eager"),
                 "@torch.compile(fullgraph=False, backend=\"aot_eager\")\n");
}

TEST_CASE("the narrowest expression that does what the repro does comes first") {
  Project project("import torch\ndef f(x, p):\n    return x + g((x % p).sin(), 1).tanh()\n", 3, 1);
  project.locations.suspects = {"%"};
  const Amendments changes = leave_with_expression(project.locations);
  CHECK_CONTAINS(changes.at(0).files.at(project.file),
                 "x + g((torch.compiler.disable(lambda: x % p)()).sin(), 1)");
}

TEST_CASE("an expression of several lines is named whole") {
  Project project("import torch\ndef f(x, p):\n    return g(\n        x,\n        p\n    )\n", 3,
                  1);
  CHECK_CONTAINS(leave_with_expression(project.locations).at(0).what, "run g(x, p) at");
}

TEST_CASE("a `try` leaves the graph whole, with the variables that it needs and gives") {
  const std::string start = "import torch\ndef f(x):\n  h = x.sin()\n";
  const std::string block =
      "  try:\n    h = row = h[9]  # last\n\n  except IndexError:\n    row = x\n";
  const Project project(start + block + "  return row + h\n", 5, 1);
  CHECK(leave_with_expression(project.locations).empty());
  CHECK(project.after(leave_with_block(project.locations), "`try`") ==
        start +
            "  @torch.compiler.disable\n  def uncompiled(h):\n    try:\n      h = row = h[9]  # "
            "last\n\n"
            "    except IndexError:\n      row = x\n    return h, row\n  h, row = uncompiled(h)\n  "
            "return row + h\n");
  // With the error, `row` would have no value to give back.
  const Project unset(
      start + "  try:\n    row = h[9]\n  except IndexError:\n    pass\n  return x or row\n", 5, 1);
  CHECK(unset.after(leave_with_block(unset.locations), "`try`") == "no such change");
}

TEST_CASE("a change that needs a graph break gives up fullgraph, and says so") {
  Project project(
      "from torch import compile as c\nimport torch\ndef f(x):\n  return x.sin()\nc(f, "
      "fullgraph=ON)\n",
      4, 5);
  project.locations.compiled_at = Place{project.file, 5};
  const Amendments changes =
      without_fullgraph(leave_with_expression(project.locations), project.locations);
  CHECK_CONTAINS(changes.at(0).files.at(project.file), "(lambda: x.sin())()\nc(f)\n");
  CHECK_CONTAINS(changes[0].cost, "fullgraph=True goes");
  CHECK(changes[0].reaches_call);
}

TEST_CASE("a call is known by what it calls") {
  Project project("from torch.export import export\nexport(m, (x,))\n", 2, 2);
  project.locations.only_exports = true;
  const Amendments changes = compile_otherwise(project.locations);
  CHECK(changes.size() == 2);
  CHECK_CONTAINS(project.after(changes, "strict=True"), "export(m, (x,), strict=True)");
}

TEST_CASE("a setting is made in the thread that compiles") {
  Project project("import torch\ndef handle(x):\n    return model(x)\n", 3, 3);
  project.locations.in_thread = true;
  CHECK(project.after(
            change_setting({"torch._inductor.config.a", Arg::number(1), ""}, project.locations),
            "set") ==
        "import torch\nimport torch._inductor.config\ndef handle(x):\n    torch._inductor.config.a "
        "= 1\n    return model(x)\n");
}

TEST_CASE("a copy is refused if it changes what the program computes, or loses a write") {
  const auto ran = [](double sum, bool writes) {
    return Verdict{.answer = {{"sums", {{"result", {sum, 10.0}}}}, {"writes_arguments", writes}}};
  };
  Amendment copy{.what = "", .cost = "", .files = {}, .risk = Amendment::Risk::CopiesValue};
  CHECK(why_results_change(copy, ran(1, true), ran(1.0001, true)).empty());
  CHECK(!why_results_change(copy, ran(1, false), ran(2, false)).empty());
  CHECK(!why_results_change(copy, {.outcome = Outcome::Timeout}, ran(1, false)).empty());
  copy.risk = Amendment::Risk::CopiesArgument;
  CHECK(!why_results_change(copy, ran(1, true), ran(1, true)).empty());
}

TEST_CASE("a guilty line of a library is got round in the user's script") {
  Project project("import torch\nimport lib\n", 1, 1);
  make_directory(project.scratch.folder.path() / "site-packages/lib");
  const auto library = project.scratch.write(
      "site-packages/lib/net.py", "class Net:\n    def forward(self, x):\n        return x % 2\n");
  project.locations.guilty = {{library, 3}};
  const Amendments changes = leave_with_block(project.locations);
  REQUIRE(changes.size() == 1);
  CHECK(changes[0].files.size() == 1);
  CHECK_CONTAINS(project.after(changes, "lib.net"),
                 "lib.net.Net.forward = torch.compiler.disable(lib.net.Net.forward)\n");
}

TEST_CASE("a patch keeps the file's encoding, line ends and missing last newline") {
  Project project("# coding: latin-1\r\nimport torch\r\nname = '\xe9'", 1, 1);
  const auto text = project.after(
      change_setting({"torch._inductor.config.a", Arg::number(1), ""}, project.locations), "set");
  const auto folder = project.parser.write_edits(
      Json::array({{{"file", project.file}, {"name", "my app.py"}, {"text", text}}}));
  CHECK(read_file(folder / "0.py") ==
        "# coding: latin-1\r\nimport torch\r\nimport "
        "torch._inductor.config\r\ntorch._inductor.config.a = 1\r\nname = '\xe9'");
  CHECK_CONTAINS(read_file(folder / "patch"), "+++ b/my app.py\t\n");
  CHECK_CONTAINS(read_file(folder / "patch"), " name = '\xe9'\n\\ No newline at end of file\n");
}

}  // namespace fxr
