#include "minifier/plan/evidence.hpp"

#include "harness/verdict/classify.hpp"
#include "support.hpp"

namespace fxr::plan {
namespace {

using On = Blame::On;

const Frame kCall{"repro.py", 9, "<module>"};
const Frame kTraced{"repro.py", 3, "forward"};

Frame in_torch(const std::string& file) { return {"/env/site-packages/torch/" + file, 1, "f"}; }

Verdict error_in(const std::string& type, Frames frames, const std::string& message = "no",
                 bool of_system = false) {
  return classify_source({.exit = {.code = 1},
                          .result = JobResult{.exception = type,
                                              .message = message,
                                              .frames = std::move(frames),
                                              .of_system = of_system}});
}

/// Dynamo fails in the second call, and does so again when it is confined.
Evidence with_uncompiled(ConfinedEnd uncompiled) {
  const Verdict real = error_in("TorchRuntimeError", {kCall, in_torch("_dynamo/utils.py")});
  return {.real = real,
          .compiled = {real, 2, true},
          .uncompiled = std::move(uncompiled),
          .traced = kTraced};
}

Evidence all_ending_in(const Verdict& verdict, std::size_t calls = 1) {
  return {.real = verdict, .compiled = {verdict, calls}, .uncompiled = {verdict, calls}};
}

}  // namespace

TEST_CASE("uncompiled, getting past the failing call is a pass") {
  const Verdict later = error_in("SafetensorError", {{"repro.py", 12, "<module>"}});
  CHECK(weigh(with_uncompiled({})).on == On::Compiler);
  CHECK(weigh(with_uncompiled({later, 2, false})).on == On::Compiler);
  CHECK(weigh(with_uncompiled({later, 3, true})).on == On::Compiler);
  CHECK(weigh(with_uncompiled({later, 1, false})).on == On::Unknown);
}

TEST_CASE("an error in other words is the program's own only at the line where Dynamo stopped") {
  CHECK(weigh(with_uncompiled({error_in("RuntimeError", {kCall, kTraced}), 2, true})).on ==
        On::Program);
  CHECK(weigh(with_uncompiled(
                  {error_in("RuntimeError", {kCall, {"repro.py", 4, "forward"}}), 2, true}))
            .on == On::Unknown);
  CHECK(weigh(with_uncompiled({error_in("PermissionError", {kCall, kTraced}, "no", true), 2, true}))
            .on == On::Unknown);
}

TEST_CASE("a confined run that ends in another way than the real one shows nothing") {
  Evidence evidence = all_ending_in(error_in("KeyError", {kCall}));
  CHECK(weigh(evidence).on == On::Program);
  for (const Verdict& other :
       {Verdict{}, error_in("OSError", {kCall}), Verdict{.outcome = Outcome::Timeout}}) {
    evidence.compiled.verdict = other;
    CHECK(weigh(evidence).on == On::Unknown);
  }
}

TEST_CASE("the same failure uncompiled blames nobody if something else may have caused it") {
  Evidence resumed = all_ending_in(error_in("AssertionError", {kCall}));
  resumed.difference = "it reads last.pt";
  CHECK_CONTAINS(weigh(resumed).why, "last.pt");
  CHECK(weigh(all_ending_in(error_in("SystemExit", {}, "1"))).on == On::Program);
  CHECK(weigh(all_ending_in(error_in("SystemExit", {}, "1"), 0)).on == On::Unknown);
  CHECK(weigh(all_ending_in(error_in("SystemExit", {}, "1", true))).on == On::Unknown);
  const Frames compiles{kCall, in_torch("_higher_order_ops/cond.py"),
                        in_torch("_dynamo/eval_frame.py")};
  CHECK(weigh(all_ending_in(error_in("KeyError", compiles))).on == On::Unknown);
  Evidence other_file = all_ending_in(error_in("FileNotFoundError", {kCall}, "'data'", true));
  other_file.uncompiled.verdict = error_in("FileNotFoundError", {kCall}, "'lock'", true);
  CHECK(weigh(other_file).on == On::Unknown);
}

TEST_CASE("an error of Inductor's is reduced though eager has another") {
  Evidence evidence =
      all_ending_in(error_in("AssertionError", {kCall, in_torch("_inductor/lowering.py")}));
  evidence.uncompiled.verdict = error_in("RuntimeError", {kCall});
  CHECK(weigh(evidence).on == On::CompilerAndEager);
}

}  // namespace fxr::plan
