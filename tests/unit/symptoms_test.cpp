#include "harness/base/text.hpp"
#include "minifier/symptoms/figures.hpp"
#include "minifier/symptoms/symptom.hpp"
#include "minifier/workaround/libraries.hpp"
#include "support.hpp"

namespace fxr {
namespace {

struct Branches {
  Workspace workspace;
  Pool pool{workspace};
  Parser parser{FXREDUCE_PYTHON, {}, pool};
  fs::path path = workspace.new_folder("app") / "app.py";
  SourceFiles files{parser};

  /// The fixes for the branch on the second line of a function with this body.
  Fixes fixes_for(const std::string& body) {
    write_file(path, "def f(x):\n" + body);
    files.use_instead(path, path);
    const SourceFile& file = *files.find(path);
    return without_branch({path, 2}, file, *file.statement_at(2));
  }

  std::vector<std::string> rewrites_of(const std::string& body) {
    std::vector<std::string> bodies;
    for (const Fix& fix : fixes_for(body))
      bodies.emplace_back(trim(replace_all(fix.change.files.at(path), "def f(x):", "")));
    return bodies;
  }
};

using Texts = std::vector<std::string>;

Figures with_breaks(const Texts& codes, std::size_t ops_run) {
  Figures figures;
  for (const auto& code : codes)
    figures.occurrences.push_back({"graph-breaks", "branch", "", {{"app.py", 1, "f", code}}});
  figures.ops_run = ops_run;
  return figures;
}

}  // namespace

TEST_CASE_METHOD(Branches, "only a side that cannot make a NaN is left to torch.where") {
  CHECK(rewrites_of("  if x.max().item() > 1:\n    x = x / 2\n") ==
        Texts{"x = torch.where(x.max() > 1, x / 2, x)",
              "x = torch.cond(x.max() > 1, lambda: x / 2, lambda: x.clone(), ())"});
  CHECK(rewrites_of("  if x.sum() > 0:\n    return x / x.sum()\n  return -x\n") ==
        Texts{"return torch.cond(x.sum() > 0, lambda: x / x.sum(), lambda: -x, ())"});
}

TEST_CASE_METHOD(Branches, "a side may take several statements to set its values") {
  CHECK(rewrites_of("  if x.any():\n    top = 2 + 3\n    x = x.clamp(-top, top)\n").at(0) ==
        "x = torch.where(x.any(), x.clamp(-(2 + 3), (2 + 3)), x)");
  CHECK(rewrites_of("  if x.any():\n    y = x / 2\n    x = y + 1\n  return y\n")
            .at(0)
            .starts_with("x, y = torch.cond(x.any(), lambda: ((x / 2) + 1, x / 2), lambda: "
                         "(x.clone(), y.clone()), ())"));
  CHECK(rewrites_of("  if x.any():\n    x = -x\n  elif f.up:\n    x = x + 1\n") ==
        Texts{"x = torch.cond(x.any(), lambda: -x, lambda: ((x + 1) if (f.up) else (x)), ())"});
  CHECK(rewrites_of("  if x.any():\n    skips = True\n  return skips\n").empty());
}

TEST_CASE_METHOD(Branches, "conditions are joined only if none can guard another") {
  CHECK(rewrites_of("  if x.min() > -1 and x.max() < 1:\n    x = -x\n").at(0) ==
        "x = torch.where((x.min() > -1) & (x.max() < 1), -x, x)");
  CHECK(rewrites_of("  if x.any() or x[x > 0].max() < 1:\n    x = -x\n").empty());
}

TEST_CASE_METHOD(Branches, "a break in a library is rewritten by statements for the script") {
  path = workspace.new_folder("lib") / "site-packages/nets/blocks.py";
  const std::string branch = "    if x.any():\n      x = -x\n";
  fs::create_directories(path.parent_path());
  write_file(path, "class Block:\n  def forward(self, x):\n" + branch + "    x = x + 1\n" + branch);
  const Fixes fixes =
      kGraphBreaks.fixes({"graph-breaks", "branch", "", {{path, 6, "forward"}}}, {.files = files});
  const auto rewrite = std::ranges::find(fixes, "write a branch with torch.where",
                                         [](const Fix& fix) { return fix.change.kind; });
  REQUIRE(rewrite != fixes.end());
  const auto statements =
      statements_that_edit(path, *files.find(path), rewrite->change.files.at(path));
  REQUIRE(statements.size() == 3);
  CHECK(trim(statements[0]).starts_with("def edit_function("));
  CHECK(statements[1] == "import nets.blocks");
  // The line above tells it from the first branch, and the blank one keeps later lines in place.
  CHECK(statements[2] == R"(edit_function(
    nets.blocks.Block.forward,
    ("    x = x + 1\n    if x.any():\n      x = -x\n",
     "    x = x + 1\n    x = torch.where(x.any(), -x, x)\n\n"),
))");
}

TEST_CASE_METHOD(Branches, "a test that guards the one on data stays in Python") {
  CHECK(rewrites_of("  if x is not None and x.any():\n    x = x + 1\n").at(0) ==
        "if x is not None:\n    x = torch.where(x.any(), x + 1, x)");
  CHECK(rewrites_of("  if x is None or x.any():\n    x = x + 1\n").empty());
}

TEST_CASE_METHOD(Branches, "a branch with an effect is not rewritten") {
  CHECK(rewrites_of("  if x.any():\n    x += 1\n").empty());
  CHECK(rewrites_of("  if x.any():\n    x[0] = 1\n").empty());
  CHECK(rewrites_of("  if x.any():\n    log(x)\n    x = x + 1\n").empty());
}

TEST_CASE_METHOD(Branches, "a rewrite comes with the code that takes the other branch") {
  const Fix fix = fixes_for("  x = x + 1 if x.any() else x\n").at(0);
  CHECK(contains(fix.other_branch.value().before.at(path), "x + 1 if (not (x.any())) else x"));
  CHECK(contains(fix.other_branch.value().after.at(path), "torch.where(x.any(), x, x + 1)"));
  CHECK(fixes_for("  if x.isnan().any():\n    raise ValueError\n").at(0).loses);
}

TEST_CASE_METHOD(Branches, "the cause of a recompile is the statement that updates the variable") {
  write_file(path, "def __init__(self):\n  self.n = 0\ndef forward(self):\n  self.n += 1\n");
  const Occurrence recompile{.symptom = "recompiles", .reason = "", .count = 2, .variable = "n"};
  CHECK(kRecompiles.cause(recompile, {.files = files, .own = {path}})
            .ends_with("changed at app.py:4: self.n += 1"));
}

TEST_CASE("a break that goes because less is compiled is no gain") {
  const Figures before = with_breaks({"a", "b"}, 100);
  CHECK(with_breaks({"b", "c"}, 100).improves_on(before));
  CHECK(!with_breaks({"a"}, 40).improves_on(before));
  CHECK(!with_breaks({"a", "b"}, 200).improves_on(before));
}

TEST_CASE("a step is slower only by more than noise") {
  const auto taking = [](double seconds) {
    Figures figures;
    figures.step_seconds = seconds;
    return figures;
  };
  CHECK(taking(0.012).is_slower_than(taking(0.010)));
  CHECK(!taking(0.105).is_slower_than(taking(0.100)));
  CHECK(!taking(0.0009).is_slower_than(taking(0.0003)));
}

}  // namespace fxr
