#include "harness/verdict/signature.hpp"

#include "harness/base/markup.hpp"
#include "harness/verdict/target.hpp"
#include "support.hpp"

namespace fxr {

TEST_CASE("masking hides what changes as a graph shrinks, and keeps what tells bugs apart") {
  CHECK(mask_message("'buf51'") == mask_message("'buf1'"));
  CHECK(mask_message("shape '[2, 8]' is invalid for input of size 17 at /tmp/a.py:3") ==
        "shape # is invalid for input of size # at #");
  CHECK(mask_message("cannot determine truth value of Relational: ((2*s0 - 1)//2) + 3 > 25") ==
        "cannot determine truth value of Relational #");
  CHECK(mask_message("no lowering for aten.gelu.default") !=
        mask_message("no lowering for aten.relu.default"));
  CHECK(mask_message("C++ compile error\n\ng++ a.cpp\na.cpp:3:1: error: expected ';'") ==
        "error expected #");
}

TEST_CASE("advice and quoted code in a CUDA error do not decide its signature") {
  const auto sign = [](const std::string& message) {
    return make_signature(
        {.outcome = Outcome::Exception, .exception = "RuntimeError", .message = message}, {});
  };
  CHECK(sign("CUDA error: failed during capture\nCompile with `TORCH_USE_CUDA_DSA` to enable "
             "device-side assertions.") == "CUDA capture");
  const std::string dead = "output of CUDAGraphs that has been overwritten. Stack trace: File ";
  CHECK(sign(dead + "'capturing.py', in f") != "CUDA capture");
  CHECK(same_failure(sign(dead + "'a.py', in f"), sign(dead + "'b.py', in g")));
}

TEST_CASE("a fault that autotuning remembers is still that fault") {
  CHECK(same_failure("CUDA kernel fault", "NoValidChoicesError: No choices to select"));
  CHECK(!same_failure("CUDA capture", "NoValidChoicesError: No choices to select"));
}

TEST_CASE("a masked part of a message may be a plain word in another run") {
  CHECK(same_failure("AssertionError: Node # was invalid", "AssertionError: Node add was invalid"));
  CHECK(!same_failure("AssertionError: Node # was invalid", "AssertionError: Node # was erased"));
  CHECK(!same_failure("KeyError: #", "KeyError: missing"));
}

TEST_CASE("a signature tells signals, phases and places apart") {
  const auto sign = [](const std::string& signal, const std::string& phase,
                       const std::string& function) {
    return make_signature({.outcome = Outcome::Crash, .phase = phase, .signal = signal},
                          {function});
  };
  CHECK(sign("SIGSEGV", "run", "call") == "SIGSEGV in run");
  CHECK(sign("SIGSEGV", "backward run", "call") == "SIGSEGV in run");
  CHECK(sign("SIGFPE", "run", "call") != sign("SIGSEGV", "run", "call"));
  CHECK(sign("SIGSEGV", "lowering", "f") != sign("SIGSEGV", "lowering", "g"));
}

TEST_CASE("a trial stops once it is past the failing phase") {
  CHECK(phases_after("codegen") == std::vector<std::string>{"build", "run"});
  CHECK(phases_after("backward build") == std::vector<std::string>{"backward run"});
  CHECK(phases_after("run").empty());
}

TEST_CASE("--match and --check-str narrow a failure") {
  const Verdict verdict{
      .outcome = Outcome::Exception, .exception = "KeyError", .message = "'buf51'"};
  CHECK(Filter("KeyError.*buf\\d+", "").accepts(verdict));
  CHECK(!Filter("IndexError", "").accepts(verdict));
  CHECK(!Filter("", "buf7").accepts(verdict));
  CHECK_CONTAINS(error_of([] { return Filter("(", ""); }), "--match");
}

TEST_CASE("a wild address is the same failure whether it gives SIGSEGV or SIGBUS") {
  const auto crash = [](const std::string& signal, const std::string& phase) {
    return Verdict{
        .outcome = Outcome::Crash, .signal = signal, .signature = signal + " in " + phase};
  };
  const Target target(crash("SIGSEGV", "run"));
  CHECK(target.hit_by(crash("SIGBUS", "run")));
  CHECK(!target.hit_by(crash("SIGBUS", "codegen")));
  CHECK(!target.hit_by(crash("SIGFPE", "run")));
}

TEST_CASE("a site tells kernels and wrong results apart, and a signature without one matches any") {
  const auto at = [](Outcome outcome, const std::string& signature,
                     const std::vector<std::string>& ops) {
    Verdict verdict{.outcome = outcome, .phase = "run", .signature = signature};
    add_site(verdict, ops);
    return verdict;
  };
  const Verdict strided = at(Outcome::Crash, "SIGSEGV in run", {"mul", "as_strided", "mul"});
  const Verdict plain = at(Outcome::Crash, "SIGSEGV in run", {"mul"});
  CHECK(strided.signature == "SIGSEGV in run [as_strided, mul]");
  CHECK(!same_failure(strided, plain));
  CHECK(same_failure(strided.signature, "SIGSEGV in run"));
  CHECK(Target(strided).hit_by(plain));
  CHECK(!same_failure(at(Outcome::Mismatch, "mismatch: values", {"remainder"}),
                      at(Outcome::Mismatch, "mismatch: values", {"copy_"})));
  CHECK(!same_failure("mismatch: values [any]", "mismatch: shape or dtype [any]"));
  CHECK(at(Outcome::Crash, "SIGABRT in run: damaged heap", {"mul"}).signature ==
        "SIGABRT in run: damaged heap");
}

TEST_CASE("only the parts that both signatures have are compared") {
  const std::string trial = "IndexError in passes: tuple index out of range @ repl < <lambda>";
  CHECK(same_failure(trial, "IndexError: tuple index out of range"));
  CHECK(same_failure(trial, "IndexError: tuple index out of range @ repl"));
  CHECK(!same_failure(trial, "IndexError: tuple index out of range @ rep"));
  CHECK(!same_failure(trial, "IndexError: list index out of range"));
  CHECK(!same_failure(trial, "KeyError: tuple index out of range"));
  CHECK(!same_failure(trial, "IndexError in passes: tuple index out of range @ other < <lambda>"));
  CHECK(same_failure("timeout while compiling", "timeout"));
  CHECK(!same_failure("timeout while compiling", "timeout while running"));
  CHECK(same_failure("c10::IndexError in eager: index # is out", "IndexError: index # is out"));
  CHECK(!same_failure(Verdict{}, Verdict{}));
}

TEST_CASE("text stays text") {
  CHECK(python_string("a\"\\\n") == R"("a\"\\\n")");
  CHECK(shell_quote("it's $(x)") == R"('it'\''s $(x)')");
  CHECK(escape_xml("<a>]]>\x01\xFF") == "&lt;a&gt;]]&gt;\xEF\xBF\xBD\xEF\xBF\xBD");
  CHECK(markdown_block("```") == "````text\n```\n````\n");
}

}  // namespace fxr
