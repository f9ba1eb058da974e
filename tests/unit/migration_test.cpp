#include "harness/base/migration.hpp"

#include "harness/trial/program_run.hpp"
#include "harness/verdict/classify.hpp"
#include "support.hpp"

namespace fxr {
namespace {

Json entry_as_text(const std::string& message, const std::string& stack) {
  return {{"outcome", "mismatch"}, {"phase", "compare"}, {"signal", nullptr},
          {"exception", nullptr},  {"message", message}, {"signature", "s"},
          {"stack", stack},        {"seconds", 2.0}};
}

}  // namespace

TEST_CASE("a stack that was stored as text becomes frames, and prints as it did") {
  const std::string stack =
      "  File \"/my project/app.py\", line 7, in <module>\n    step(\"x\")\n"
      "  File \"/env/torch/a.py\", line 12, in f\n"
      "native frame\n";
  const Json entry = migrated_journal_entry(entry_as_text("", stack));
  const Verdict verdict = decode_verdict(entry);
  CHECK(verdict.frames ==
        Frames{{"/my project/app.py", 7, "<module>", "step(\"x\")"}, {"/env/torch/a.py", 12, "f"}});
  CHECK(verdict.stack() == stack);
  CHECK(entry.at("limit") == 2.0);
  CHECK(migrated_journal_entry(entry) == entry);
}

TEST_CASE("a fair test that was stored as a sentence becomes data") {
  const auto migrated = [](const std::string& message) {
    return decode_verdict(
        stored_form(decode_verdict(migrated_journal_entry(entry_as_text(message, "")))));
  };
  const Verdict values =
      migrated("wrong\nassert_close shows it in the gradients at tolerance 0.01");
  CHECK((values.message == "wrong" && values.fair_test->what == "gradients" &&
         values.fair_test->tolerance == 0.01));
  const Verdict alias = migrated("differs from eager: output 1 is an alias of input 2");
  CHECK((alias.fair_test->what == "alias" && alias.fair_test->output == 1 &&
         alias.fair_test->input == 2));
  CHECK(!migrated("wrong").fair_test);
}

TEST_CASE("a bundle that holds only an exit status gives a program that cannot be run again") {
  const auto run_of = [](const Json& ending) {
    return decode_program_run(migrated_bundle_ending(ending).at("program")).value();
  };
  CHECK(hides_its_cause(run_of({{"exit_code", 1}}).verdict));
  CHECK(run_of({{"exit_code", 0}, {"signal", "SIGSEGV"}}).verdict.is_memory_fault());
  CHECK(run_of({{"timed_out", true}}).verdict.outcome == Outcome::Timeout);
  CHECK(run_of({{"exit_code", 0}}).argv.empty());
}

}  // namespace fxr
