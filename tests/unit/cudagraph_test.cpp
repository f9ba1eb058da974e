#include "harness/cudagraph/remedies.hpp"
#include "support.hpp"

namespace fxr {
namespace {

CheckReport modelled(const std::string& text) {
  Workspace workspace;
  Pool pool(workspace);
  Settings settings;
  settings.runtime = "model";
  Installation installation(settings, pool);
  return check_scenario(parse_scenario(text, "s", installation.store()), installation);
}

std::string shipped_scenario(const std::string& name) {
  return read_file(repository() / "cases/cudagraph/scenarios" / (name + ".yaml"));
}

}  // namespace

TEST_CASE("the model tells stale from safe in every shipped scenario") {
  for (const auto& path : files_under(repository() / "cases/cudagraph/scenarios")) {
    const std::string name = path.stem();
    CAPTURE(name);
    const bool safe = one_of(name, {"clone_warm", "add_zero_warm", "sam2_fixed", "lightglue_fixed",
                                    "lightglue_marked_iterations", "lightglue_cloned",
                                    "lightglue_training", "alias_chain_marked"});
    const CheckReport report = modelled(read_file(path));
    CHECK(report.findings.empty() == safe);
    CHECK(report.invariants.at("no-silent-overwrite") == "not run");
    Scratch scratch;
    CHECK(modelled(write_scenario(parse_scenario(read_file(path), path, scratch.store)))
              .findings.size() == report.findings.size());
  }
}

TEST_CASE("only the slice of the output dies in the alias chain") {
  const CheckReport report = modelled(shipped_scenario("alias_chain"));
  REQUIRE(report.findings.size() == 1);
  CHECK(report.findings[0].kept == "view");
  CHECK(report.findings[0].read_at ==
        "s:" + std::to_string(lines(shipped_scenario("alias_chain")).size()));
}

TEST_CASE("remedies are tried") {
  const Finding sam2 = modelled(shipped_scenario("sam2")).findings.at(0);
  CHECK(sam2.kept == "cache");
  CHECK(sam2.remedy.starts_with("Fill the cache first"));
  CHECK(std::ranges::count(sam2.remedies, true, &Remedy::works) == 1);
  CHECK(modelled(shipped_scenario("lightglue"))
            .findings.at(0)
            .remedy.starts_with("Mark a step at the start of each iteration, before s:"));
}

TEST_CASE("an argument that a graph does not use is not read") {
  const auto passing = [](const std::string& result) {
    return modelled(
               "inputs:\n  x: [2]\ngraphs:\n  f: |\n    def f(a, b):\n        return " + result +
               "\nsteps:\n  - {call: f, args: [x, x], out: [y]}\n  - {call: f, args: [x, y]}\n")
        .findings.empty();
  };
  CHECK(passing("a + 1"));
  CHECK(!passing("a + b"));
}

TEST_CASE("a bad scenario names its line") {
  const std::string start =
      "inputs:\n  x: [2]\ngraphs:\n  f: |\n    def f(x):\n        return x + 1\nsteps:\n";
  const auto error = [&](const std::string& steps) {
    return error_of([&] { modelled(start + steps); });
  };
  CHECK_CONTAINS(error("  - {read: y}\n"), "s:8: y is not defined");
  CHECK_CONTAINS(error("  - {cal: f}\n"), R"(s:8: unknown key "cal"; did you mean "call"?)");
  CHECK_CONTAINS(error("  - {call: f, args: [x, x]}\n"), "s:8: f takes 1 argument");
  CHECK_CONTAINS(
      error_of([&] { modelled(replace_all(start, "x + 1", "os.system(x)") + "  - mark_step\n"); }),
      "s:6: ");
}

}  // namespace fxr
