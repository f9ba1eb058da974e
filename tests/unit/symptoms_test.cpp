#include "harness/base/text.hpp"
#include "minifier/symptoms/figures.hpp"
#include "minifier/symptoms/symptom.hpp"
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
