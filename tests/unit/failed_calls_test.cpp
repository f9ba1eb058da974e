#include "harness/trial/failed_calls.hpp"

#include <csignal>

#include "harness/verdict/classify.hpp"
#include "support.hpp"

namespace fxr {
namespace {

Verdict raising(const std::string& exception, const std::string& file) {
  return classify_source(
      {.exit = {.code = 1},
       .result =
           JobResult{.exception = exception, .message = "no", .frames = Frames{{file, 1, "f"}}}});
}

Verdict from_compiler(const std::string& exception) {
  return raising(exception, "/lib/site-packages/torch/_inductor/graph.py");
}

Snapshot failed(const std::string& id, const std::string& exception, std::int64_t time = 0) {
  return {
      .id = id,
      .process = id.substr(0, 1),
      .error = CallError{.verdict = from_compiler(exception), .time = time, .from_compiler = true}};
}

/// The first snapshot of each failure, for a run whose process `a` has ended in this way.
std::vector<std::string> chosen(const Verdict& end, const Snapshots& snapshots,
                                const Filter& filter = {}) {
  std::vector<std::string> ids;
  for (const FailedCall& call :
       failed_calls({.verdict = end, .process = "a"}, snapshots, {}, filter))
    ids.push_back(call.snapshots.empty() ? "none" : call.snapshots[0]);
  return ids;
}

using Ids = std::vector<std::string>;

}  // namespace

TEST_CASE("a caught compiler error is behind a good end and an exit status") {
  const Snapshots snapshots{failed("a1", "KeyError", 2), failed("b1", "KeyError", 1),
                            failed("a2", "IndexError", 3)};
  CHECK(chosen({}, snapshots) == Ids{"b1", "a2"});
  CHECK(chosen(raising("SystemExit", "app.py"), snapshots) == Ids{"b1", "a2"});
}

TEST_CASE("a caught error is not behind an unrelated end, unless it is another process's") {
  Snapshots snapshots{failed("a1", "KeyError")};
  const Verdict unrelated = raising("FileNotFoundError", "app.py");
  CHECK(chosen(unrelated, snapshots).empty());
  CHECK(chosen(unrelated, snapshots, Filter("KeyError", "")) == Ids{"a1"});
  CHECK(chosen(unrelated, {failed("b1", "KeyError")}) == Ids{"b1"});
  snapshots[0].error->uncaught = true;
  CHECK(chosen(unrelated, snapshots) == Ids{"a1"});
}

TEST_CASE("an error in a test counts only if the test fails of it") {
  Snapshots snapshots{failed("a1", "KeyError"), failed("a2", "IndexError")};
  for (Snapshot& snapshot : snapshots) snapshot.error->test = "test_" + snapshot.id;
  CHECK(chosen({}, snapshots).empty());
  snapshots[1].error->uncaught = true;
  CHECK(chosen(raising("SystemExit", "app.py"), snapshots) == Ids{"a2"});
}

TEST_CASE("the compiler error that a program ends with comes alone") {
  const Snapshots snapshots{failed("a1", "KeyError"), failed("a2", "IndexError")};
  CHECK(chosen(from_compiler("IndexError"), snapshots) == Ids{"a2"});
  CHECK(chosen(from_compiler("IndexError"), {}) == Ids{"none"});
}

TEST_CASE("a death is put down to the call whose graph was open, or else to the last") {
  const Snapshots snapshots{{.id = "a1", .process = "a", .number = 1, .grad = true},
                            {.id = "a2", .process = "a", .number = 2},
                            {.id = "a3", .process = "a", .within = "a2", .number = 2}};
  const Verdict crash = classify_source({.exit = {.signal = SIGSEGV}});
  CHECK(failed_calls({.verdict = crash, .process = "a"}, snapshots, {}, {}).at(0).snapshots ==
        Ids{"a2", "a3"});
  // Its pool has started another worker, and the program has gone on.
  const ProgramRun run{.processes = {{.name = "a", .crash = crash}}};
  CHECK(failed_calls(run, snapshots, {}, {}).empty());
  const auto calls = failed_calls(
      run, snapshots, {{.process = "a", .open = {"g"}, .raised = {}, .snapshot = "a1"}}, {});
  CHECK(calls.at(0).snapshots == Ids{"a1"});
  CHECK(calls[0].in_backward);
}

TEST_CASE("a snapshot that is cut short or foreign is named, and the others are read") {
  const Scratch scratch;
  make_directory(scratch.folder.path() / "snapshots");
  const std::string sound =
      R"({"process": "a", "function": "torch.compile", "time": 1, "number": 1, "positional": 0,
          "keywords": [], "earlier": [], "stack": [], "grad": true, "cuda": false, "in_thread": false,
          "fullgraph": false, "pickle": "../../etc/passwd", "sources": {}, "state": [], "imports": []})";
  std::ignore = scratch.write("snapshots/1.json", sound.substr(0, 50));
  std::ignore = scratch.write("snapshots/2.json", "[]");
  std::ignore = scratch.write("snapshots/3.json", sound);
  std::vector<std::string> warnings;
  const Snapshots snapshots = read_snapshots(scratch.folder.path(), warnings);
  REQUIRE(warnings.size() == 2);
  CHECK_CONTAINS(warnings[0], "1.json");
  CHECK_CONTAINS(snapshots.at(0).damage, "is missing");
}

}  // namespace fxr
