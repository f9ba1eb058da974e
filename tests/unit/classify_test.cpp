#include "harness/verdict/classify.hpp"

#include <csignal>

#include "harness/trial/program_run.hpp"
#include "harness/verdict/signature.hpp"
#include "support.hpp"

namespace fxr {
namespace {

fs::path recorded(const std::string& name) { return repository() / "tests/fixtures/logs" / name; }

FinishedJob died(int signal, const std::string& log, const std::string& phase) {
  return {.exit = {.signal = signal}, .log = read_file(recorded(log)), .phase = phase};
}

FinishedJob raised(const std::string& exception, const std::string& message,
                   const std::string& phase) {
  return {.result = JobResult{.exception = exception, .message = message}, .phase = phase};
}

}  // namespace

TEST_CASE("a crash is known by its signal, and outside a kernel by its place too") {
  CHECK(classify(died(SIGSEGV, "segfault.log", "run"), false).signature == "SIGSEGV in run");
  const Verdict early = classify(died(SIGSEGV, "segfault.log", "lowering"), false);
  CHECK(early.signature == "SIGSEGV in lowering @ string_at < lower");
  CHECK_CONTAINS(early.stack(), "in string_at");
  CHECK(classify(died(SIGABRT, "damaged_heap.log", "run"), false).signature ==
        "SIGABRT in run: damaged heap");
}

TEST_CASE("an exception is known by the innermost one, and is the same in a script") {
  const auto result = read_job_result(recorded("inductor_error.json"));
  const Verdict trial = classify({.result = result, .phase = "passes"}, false);
  CHECK(trial.signature == "IndexError in passes: tuple index out of range @ repl < <lambda>");
  CHECK(same_failure(trial, classify_repro({.exit = {.code = 1}, .result = result})));
  FinishedJob other = raised("IndexError", "list index out of range", "");
  other.exit.code = 1;
  CHECK(!same_failure(trial, classify_repro(other)));
}

TEST_CASE("a failure in eager makes a graph invalid, unless eager is what is tested") {
  CHECK(classify(died(SIGSEGV, "segfault.log", "eager"), false).outcome == Outcome::Invalid);
  CHECK(classify(died(SIGSEGV, "segfault.log", "eager"), true).outcome == Outcome::Crash);
  CHECK(classify(raised("KeyError", "1", "load"), true).outcome == Outcome::Invalid);
}

TEST_CASE("limits and the machine are told from bugs") {
  CHECK(classify({.phase = "codegen", .timed_out = true}, false).signature ==
        "timeout while compiling");
  CHECK(classify({.exit = {.signal = SIGKILL}, .phase = "run"}, false).outcome == Outcome::Oom);
  CHECK(classify(raised("RuntimeError", "CUDA out of memory", "run"), false).outcome ==
        Outcome::Oom);
  CHECK_THROWS_AS(classify(raised("OSError", "No space left on device", "build"), false),
                  Unavailable);
  CHECK(classify({.phase = "run"}, false).outcome == Outcome::Crash);
  CHECK(classify({.result = JobResult{}, .phase = "run"}, false).outcome == Outcome::Pass);
}

TEST_CASE("a program's exception is read from what it printed") {
  const Verdict verdict =
      classify_program({.exit = {.code = 1}, .log = read_file(recorded("traceback.log"))});
  CHECK(verdict.signature == "InductorError in run: IndexError tuple index out of range");
  CHECK(classify_program({.log = read_file(recorded("traceback.log"))}).outcome == Outcome::Pass);
}

TEST_CASE("what launchers and terminals add to each line does not change a signature") {
  const auto plain = read_file(recorded("traceback.log"));
  const auto signature = [](const std::string& log) {
    return classify_program({.exit = {.code = 1}, .log = log}).signature;
  };
  for (const std::string prefix :
       {"[rank0]: ", "[default1]:", "[default1]:[rank1]: ", "\x1b[1;35m"})
    CHECK(signature(prefix + replace_all(std::string(trim(plain)), "\n", "\n" + prefix)) ==
          signature(plain));
}

TEST_CASE("the stack of a crash is read as Python 3.14 prints it") {
  const Verdict verdict = classify(died(SIGSEGV, "segfault_3.14.log", "lowering"), false);
  CHECK(verdict.signature == "SIGSEGV in lowering @ string_at < lower");
}

TEST_CASE("a fault of the machine is no failure of the compiler") {
  const auto verdict = [](const std::string& exception, const std::string& message,
                          const std::string& file) {
    FinishedJob ended = raised(exception, message, "build");
    ended.result.value().frames = {Frame{.file = file, .function = "f"}};
    return classify(ended, false);
  };
  const std::string inductor = "/site-packages/torch/_inductor/codecache.py";
  const auto building = [&](const std::string& output) {
    return verdict("CppCompileError", "C++ compile error\n\nOutput:\n" + output, inductor);
  };
  for (const std::string output :
       {"g++: fatal error: Killed signal terminated program cc1plus",
        "clang: error: unable to execute command: Killed",
        "a.cpp:1:10: fatal error: Python.h: No such file or directory",
        "a.cpp:1:10: fatal error: 'omp.h' file not found", "/usr/bin/ld: cannot find -lgomp"}) {
    CHECK(building(output).outcome == Outcome::Unsupported);
    CHECK_CONTAINS(building(output).message, output);
    const auto log =
        "Traceback (most recent call last):\n  File\nInductorError: CppCompileError: "
        "C++ compile error\n\n" +
        output;
    CHECK(classify_program({.exit = {.code = 1}, .log = log}).outcome == Outcome::Unsupported);
  }
  CHECK(building("a.cpp:9:1: error: 'tmp2' was not declared").outcome == Outcome::Exception);
  CHECK(building("internal compiler error: in gimple_duplicate_bb").outcome == Outcome::Exception);
  CHECK_THROWS_AS(building("fatal error: error writing to a.s: No space left on device"),
                  Unavailable);
  const std::string refused = "[Errno 30] Read-only file system: '/cache/ab'";
  CHECK(verdict("OSError", refused, inductor).outcome == Outcome::Unsupported);
  CHECK(verdict("OSError", refused, "/home/app.py").outcome == Outcome::Exception);
}

TEST_CASE("a repro shows a hang only by its own limit, and a wrong result only by its own check") {
  const Verdict hang = classify({.phase = "lowering", .timed_out = true}, false);
  CHECK(same_failure(hang, classify_repro({.exit = {.code = 1}, .log = "Timeout (0:00:20)!\n"})));
  CHECK(!same_failure(hang, classify_repro({.exit = {.signal = SIGKILL}, .timed_out = true})));
  const std::string said = "differs from eager: output 0 has wrong values: 1 of 4";
  const Verdict wrong =
      classify({.result = JobResult{.mismatch = said}, .phase = "compare"}, false);
  const auto script = [](const std::string& message) {
    FinishedJob ended = raised("AssertionError", message, "");
    ended.exit.code = 1;
    return classify_repro(ended);
  };
  CHECK(same_failure(wrong, script(said)));
  CHECK(!same_failure(wrong, script("something else")));
}

TEST_CASE("generated code is never the user's line, wherever Inductor's cache is") {
  const Verdict verdict{
      .frames = {
          {"/project/app.py", 7, "<module>", "step(x)"},
          {"/cache/5g/c5g2u7ab3mrttb4oopro6jydltmdo4z5floltpqht24zk5xztxtg.py", 988, "call"}}};
  CHECK(users_line(verdict) == "/project/app.py:7: step(x)");
}

TEST_CASE("a user's folder may be named like one of torch or of a Python") {
  for (const auto* file : {"/home/torch/project/app.py", "/my-packages/app.py",
                           "/torchinductor_tests/a.py", "/torch/_dynamo/a.py"})
    CHECK(is_users(file));
  CHECK(path_in_torch("/home/torch/env/site-packages/torch/nn/a.py") == "nn/a.py");
  CHECK(!is_users("/usr/lib/python3.11/json/decoder.py"));
}

}  // namespace fxr
