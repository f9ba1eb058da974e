#include "minifier/workaround/changes.hpp"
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
  const auto outside = project.after(leave_the_graph(project.locations), "x %");
  CHECK_CONTAINS(outside, "compile\nimport torch\n\ndef");
  CHECK_CONTAINS(outside, "y = (torch.compiler.disable(lambda: x %\n\t\ty)())  # naïve\n");
  CHECK_CONTAINS(project.after(leave_the_graph(project.locations), "break"),
                 "if x.dim(): torch._dynamo.graph_break(); y = (");
  CHECK_CONTAINS(project.after(copy_tensors(project.locations), "a and b"),
                 "g(x)  # two\n    a = a.clone()\n    b = b.clone()\n");
  CHECK_CONTAINS(project.after(mark_steps(project.locations), "mark"),
                 "(3):\n    torch.compiler.cudagraph_mark_step_begin()\n    a, b");
  CHECK_CONTAINS(project.after(compile_otherwise(project.locations), "aot_eager"),
                 "@torch.compile(fullgraph=False, backend=\"aot_eager\")\n");
}

TEST_CASE("fullgraph rules out every graph break") {
  Project project(kUsersProgram, 6, 12);
  project.locations.fullgraph = true;
  CHECK(leave_the_graph(project.locations).empty());
}

TEST_CASE("a guilty line of a library is got round in the user's script") {
  Project project("import torch\nimport lib\n", 1, 1);
  make_directory(project.scratch.folder.path() / "site-packages/lib");
  const auto library = project.scratch.write(
      "site-packages/lib/net.py", "class Net:\n    def forward(self, x):\n        return x % 2\n");
  project.locations.guilty = {{library, 3}};
  const Amendments changes = leave_the_graph(project.locations);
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
