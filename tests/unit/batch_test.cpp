#include "minifier/batch/batch.hpp"

#include <random>

#include "cli/workflows/triage/log.hpp"
#include "harness/process/cooperation.hpp"
#include "minifier/batch/progress.hpp"
#include "support.hpp"

namespace fxr {
namespace {

Verdict compiler_error(const std::string& message, std::int64_t line) {
  return {.outcome = Outcome::Exception,
          .exception = "KeyError",
          .message = message,
          .signature = "KeyError: " + message,
          .frames = {{"/app/test_a.py", 3, "test_a"},
                     {"/env/site-packages/torch/_inductor/scheduler.py", line, "fuse"}}};
}

Verdict failed_check(std::int64_t line) {
  return {.outcome = Outcome::Exception,
          .exception = "AssertionError",
          .signature = "AssertionError: ",
          .frames = {{"/app/test_a.py", line, "test_a"}}};
}

Result reduced_to(const std::string& script, const Verdict& verdict, const std::string& op = "") {
  Result result{.progress = {.verdict = verdict, .verified = true},
                .reduced = true,
                .stage = "Inductor",
                .repro = {script}};
  if (!op.empty()) result.diagnosis.part = Part{"lowering", op, "lowering.py", ""};
  return result;
}

TEST_CASE("an error of the compiler's may be a known bug only with the same words and place") {
  const Verdict known = compiler_error("no buffer", 10);
  Bug bug = bug_of(reduced_to("f()", known), known, "a");
  CHECK(may_be(compiler_error("no buffer", 10), bug));
  CHECK(!may_be(compiler_error("no buffer", 11), bug));
  CHECK(!may_be(compiler_error("no kernel", 10), bug));
  CHECK(!may_be(failed_check(3), bug));
  bug.verified = false;
  CHECK(!may_be(known, bug));
}

TEST_CASE("a failed check is confirmed only by a guilty part, never by a whole stage") {
  const Verdict check = failed_check(3);
  CHECK(!may_be(check, bug_of(reduced_to("f()", check), check, "a")));
  const Bug bug = bug_of(reduced_to("f()", check, "aten.remainder"), check, "a");
  CHECK(may_be(failed_check(9), bug));
  const auto witnesses = witnesses_of(bug);
  REQUIRE(witnesses.size() == 2);
  CHECK(witnesses[0].cure.env.at("FXREDUCE_SKIP") == "lowering aten.remainder");
  CHECK(witnesses[1].cure.backend->torch_name == "aot_eager");
}

TEST_CASE("two repros are one bug if they share a part, or differ only in their numbers") {
  const Verdict check = failed_check(3);
  const auto bug = [&](const std::string& script, const std::string& op = "") {
    return bug_of(reduced_to(script, check, op), check, "a");
  };
  CHECK(is_same_bug(bug("f(ones(16))"), bug("f(ones(4))")));
  CHECK(!is_same_bug(bug("log2(x)"), bug("log10(x)")));
  CHECK(is_same_bug(bug("x % y", "aten.remainder"), bug("remainder(x, 2)", "aten.remainder")));
  CHECK(!is_same_bug(bug("f(x)", "aten.remainder"), bug("f(x)", "aten.cumsum")));
}

TEST_CASE("a batch gives each failure its own bug, and one that throws costs only itself") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<BatchFailure> failures;
    std::vector<std::size_t> truth;
    for (std::size_t at = 0; at < 30; ++at) {
      const std::size_t bug = truth.emplace_back(at < 3 ? at : random() % 3);
      const auto name = std::to_string(at);
      failures.push_back({name, name, bug == 0 ? compiler_error("lost", 1) : failed_check(1),
                          static_cast<double>(random() % 100)});
    }
    failures.push_back({"broken", "broken", failed_check(2)});
    const auto op = [&](std::size_t at) { return "op" + std::to_string(truth.at(at)); };
    std::map<std::string, FailureResult> results;
    std::size_t reductions = 0;
    const auto reduce = [&](std::size_t at, std::size_t /*width*/) {
      for (auto turns = random() % 3; turns > 0; --turns) let_others_run([] {});
      ++reductions;
      return reduced_to(op(at), failures[at].verdict, op(at));
    };
    const auto confirm = [&](std::size_t at, const std::vector<const Bug*>& bugs) -> const Bug* {
      const auto is_its = [&](const Bug* bug) { return bug->part->name == op(at); };
      const auto found = std::ranges::find_if(bugs, is_its);
      return found == bugs.end() ? nullptr : *found;
    };
    const std::size_t jobs = 1 + seed % 3;
    run_batch(failures, {}, jobs, {reduce, confirm, [&](std::size_t, const FailureResult& result) {
                                     results[result.name] = result;
                                   }});
    REQUIRE(results.size() == failures.size());
    CHECK(results.at("broken").is == FailureResult::Is::Open);
    CHECK(reductions <= 3 + jobs);
    std::set<std::string> folders;
    for (std::size_t at = 0; at < truth.size(); ++at) {
      const auto& folder = *folders.insert(results.at(std::to_string(at)).folder).first;
      CHECK(truth.at(std::stoul(folder)) == truth[at]);
    }
    CHECK(folders.size() == 3);
  }
}

TEST_CASE("a bug's folder is named after its test, and is safe and distinct") {
  const auto names = folder_names({{"TestA::test_b[1/2]", "x"},
                                   {"test_c", "a.py"},
                                   {"test_C", "b.py"},
                                   {"../..", "y"},
                                   {"bundle", "z"}});
  CHECK(names[0] == "TestA.test_b_1_2");
  CHECK(names[1].starts_with("test_c-"));
  CHECK(names[2].starts_with("test_C-"));
  CHECK(names[3].size() == 8);
  CHECK(names[4].starts_with("bundle-"));
}

TEST_CASE("shards are merged bug by bug, and what is missing is said") {
  const TempDir home;
  const Verdict check = failed_check(3);
  const auto shard = [&](std::int64_t number, const std::string& name) {
    auto folder = home.path() / ("shard-" + std::to_string(number));
    make_directory(folder);
    write_triage_log({number, 3, {{name, 1}, {name + "2", 2}}}, folder);
    append_to_triage_log({name, FailureResult::Is::Reduced, name, "",
                          bug_of(reduced_to("f()", check, "aten.mul"), check, name)},
                         folder);
    return folder;
  };
  const std::vector folders{shard(1, "a"), shard(2, "b")};
  append_to_triage_log({"a2", FailureResult::Is::Confirmed, "a"}, folders[0]);
  append_file(folders[1] / kTriageLog, R"({"name":"b2","stat)");
  const Triage triage = gather(folders, home.path(), true);
  REQUIRE(triage.groups.size() == 1);
  CHECK(triage.groups[0].bug.folder == "shard-1/a");
  CHECK(triage.groups[0].failures == std::vector<std::string>{"a", "a2", "b"});
  CHECK(triage.problems == std::vector<std::string>{"shard 2 of 3 left 1 failure; --resume goes on",
                                                    "shard 3 of 3 is missing"});
  CHECK(triage.exit_code() == kUnavailable);
  CHECK(encode(triage).at("failures").at(2).at("verified") == true);
}

TEST_CASE("the bar estimates from this run's failures alone") {
  CHECK(batch_status(10, 40, 3, 2, 60) ==
        "[#####               ] 10/40 failures, 3 bugs, about 15 min left");
}

}  // namespace
}  // namespace fxr
