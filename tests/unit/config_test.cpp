#include "cli/workflows/suite/suite.hpp"
#include "harness/case/versions.hpp"
#include "harness/case/write.hpp"
#include "harness/config/merge.hpp"
#include "support.hpp"

namespace fxr {

TEST_CASE("flags win over the environment, and that over files, which may extend each other") {
  const Scratch scratch;
  scratch.write(
      "base.yaml",
      "extends: level1\ntimeout: 2m\ntolerance: 0.5\ntorch_config:\n  inductor.cpp.simdlen: 256\n");
  Flags flags{
      .config = scratch.write("mine.yaml", "extends: base.yaml\ntolerance: 0.25\nafter: aot\n"),
      .level = {},
      .values = {}};
  Settings settings = merge_settings(flags);
  CHECK(settings.timeout == 120);
  CHECK(settings.tolerance == 0.25);
  CHECK(!settings.reduce);
  CHECK(settings.torch_config.at("torch._inductor.config.cpp.simdlen").integer == 256);

  setenv("TORCHDYNAMO_REPRO_LEVEL", "4", 1);
  setenv("TORCHDYNAMO_REPRO_AFTER", "dynamo", 1);
  settings = merge_settings(flags);
  CHECK((settings.accuracy == "on" && settings.after == "dynamo" && settings.reduce));
  flags.level = "2";
  flags.values = {{"after", "aot"}};
  settings = merge_settings(flags);
  CHECK((settings.accuracy == "off" && settings.after == "aot"));
  unsetenv("TORCHDYNAMO_REPRO_LEVEL");
  unsetenv("TORCHDYNAMO_REPRO_AFTER");
}

TEST_CASE("a bad config names its line") {
  const Scratch scratch;
  const auto error = [&](const std::string& text) {
    return error_of([&] {
      merge_settings({.config = scratch.write("c.yaml", text), .level = {}, .values = {}});
    });
  };
  CHECK_CONTAINS(error("jobs: 2\ntimout: 3\n"),
                 R"(c.yaml:2: unknown key "timout"; did you mean "timeout"?)");
  CHECK_CONTAINS(error("\njobs: many\n"), "c.yaml:2: jobs: expected a whole number");
  CHECK_CONTAINS(error("jobs: 1\njobs: 2\n"),
                 "c.yaml:2: the key \"jobs\" was already given on line 1");
  CHECK_CONTAINS(error("# note\n, jobs: 2\n"), "c.yaml:2: not valid YAML");
  CHECK_CONTAINS(error("{jobs: 2}\n,\n"), "c.yaml:2: not valid YAML");
  CHECK_CONTAINS(error("extends: c.yaml\n"), "in a circle");
  CHECK_CONTAINS(error("version: 2\n"), "newer than this fxreduce");
  CHECK_CONTAINS(error("torch_config:\n  inductor.cpp.cxx: evil\n"),
                 "c.yaml:2: inductor.cpp.cxx cannot be set");
}

TEST_CASE("version ranges follow PEP 440") {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [version, range] : Pairs{{"2.14.1+cu130", ">=2.9"},
                                            {"2.14.1+cu130", "==2.14.1"},
                                            {"2.14.1+cu130", "==2.14.1+CU130"},
                                            {"2.14.1+cu130", "!=2.14.1+cpu"},
                                            {"2.14.1", "~=2.14.0"},
                                            {"2.16.0", "~=2.14"},
                                            {"2.14.1", "==2.14.*"},
                                            {"2.15.0.dev20261201", "==2.15.*"},
                                            {"2.15.0.dev20261201", "<2.15.0a0"},
                                            {"2.15.0.dev20261201", ">2.15.0.dev20261130"},
                                            {"2.15.0rc2", ">2.15.0-RC.1, <=2.15.0"},
                                            {"2.9.0a0+git5c48869", ">=2.9.0.dev0"},
                                            {"2.8.0.post1", ">=2.8.0"},
                                            {"2.8.0", "===2.8.0"},
                                            {"2.8.0", "<1!1.0"}}) {
    CAPTURE(version, range);
    CHECK(in_range(version, range));
  }
  for (const auto& [version, range] : Pairs{{"2.14.1", "<2.9"},
                                            {"2.14.1+cu130", ">2.14.1"},
                                            {"2.14.1", "==2.14.1+cu130"},
                                            {"2.15.0", "~=2.14.0"},
                                            {"3.0", "~=2.14"},
                                            {"2.14.1", "!=2.14.*"},
                                            {"2.15.0.dev20261201", "==2.15.0"},
                                            {"2.15.0.dev20261201", ">=2.15"},
                                            {"2.15.0rc1", "<2.15"},
                                            {"2.8.0.post1", ">2.8.0"}}) {
    CAPTURE(version, range);
    CHECK_FALSE(in_range(version, range));
  }
  for (const auto* range : {"about 2.8", "~=2", "~=2.8.*", ">=2.8+cpu", "==2.8rc1.*", "=>2.8"})
    CHECK_THROWS_AS(in_range("2.8.0", range), Malformed);
}

TEST_CASE("a bound of two numbers stands for its whole series") {
  CHECK(in_range("2.8.1", ">=2.5, <=2.8"));
  CHECK(in_range("2.5.1", "==2.5"));
  CHECK_FALSE(in_range("2.8.1", ">2.8"));
  CHECK_FALSE(in_range("2.8.1", "!=2.8"));
}

TEST_CASE("the range that is written for a version holds for it") {
  for (const auto* version :
       {"2.14.1+cu130", "2.15.0.dev20261201+cpu", "2.9.0a0+git5c4", "2.9.0.nv25"})
    CHECK(in_range(version, "==" + release_of(version)));
}

TEST_CASE("a long chain of configs is not called a circle") {
  const Scratch scratch;
  scratch.write("0.yaml", "jobs: 3\n");
  for (int i = 1; i <= 17; ++i)
    scratch.write(std::to_string(i) + ".yaml", "extends: " + std::to_string(i - 1) + ".yaml\n");
  const auto merged = [&](const std::string& name) {
    return merge_settings({.config = scratch.folder.path() / name, .level = {}, .values = {}});
  };
  CHECK(merged("16.yaml").jobs == 3);
  CHECK_CONTAINS(error_of([&] { merged("17.yaml"); }), "over the limit of 16 files");
  scratch.write("0.yaml", "extends: ./3.yaml\n");
  CHECK_CONTAINS(error_of([&] { merged("5.yaml"); }), "in a circle");
}

TEST_CASE("updating a case keeps its comments and its other versions") {
  const Scratch scratch;
  scratch.write("g.py", "");
  const auto file = scratch.write("case.yaml",
                                  "# top\ninput: g.py\nexpect:  # why\n  - torch: ==2.8.0  # old\n "
                                  "   outcome: crash\n    signature: 'a # b'\n"
                                  "  - outcome: pass  # elsewhere\ntags: [x]  # last\n");
  update_case(file, "2.8.0+cpu", "exception", "KeyError: \"#\"");
  update_case(file, "2.9.1", "timeout", "timeout while compiling");
  const Case updated = read_case(file, "");
  CHECK(updated.expect.size() == 3);
  CHECK(updated.expected_on("2.8.0").signatures == std::vector<std::string>{"KeyError: \"#\""});
  CHECK(updated.expected_on("2.9.1").outcome == "timeout");
  CHECK(updated.expected_on("2.5.1").outcome == "pass");
  for (const auto* comment : {"# top", "# why", "# old", "# elsewhere", "# last"})
    CHECK_CONTAINS(read_file(file), comment);

  scratch.write("case.yaml", "input: g.py\nexpect: {outcome: crash, signature: x}  # kept\n");
  update_case(file, "2.8.0", "pass", "");
  CHECK(read_case(file, "").expected_on("2.5.1").outcome == "crash");
  CHECK(read_case(file, "").expected_on("2.8.0").outcome == "pass");
  CHECK_CONTAINS(read_file(file), "# kept");
}

TEST_CASE("an expected failure must have a signature") {
  const Scratch scratch;
  CHECK_CONTAINS(
      error_of([&] {
        read_case(scratch.write("case.yaml", "program: [a.py]\nexpect:\n  - outcome: crash\n"), "");
      }),
      "case.yaml:3: an expected failure needs its signature");
}

TEST_CASE("a case whose input has an impossible name gets its line") {
  const Scratch scratch;
  const auto file = scratch.write("case.yaml", "version: 1\ninput: " + std::string(300, 'x'));
  CHECK_CONTAINS(error_of([&] { read_case(file, ""); }), "case.yaml:2: there is no file");
}

TEST_CASE("a case's shard never changes") {
  // XXH3 of the empty string is 0x2D06800538D394C2.
  CHECK(shard_of("", 256) == 0xC2 + 1);
}

}  // namespace fxr
