#include "harness/pool/pool.hpp"

#include <csignal>

#include "support.hpp"

namespace fxr {
namespace {

struct FakePool {
  Workspace workspace;
  Pool pool{workspace};

  static Job job(const std::string& to_do, double timeout = 60, const std::string& start = "") {
    return {.launch = {.command = {FXREDUCE_PYTHON, "-S",
                                   repository() / "tests/fixtures/fake_worker.py", start}},
            .request = {{"do", to_do}},
            .timeout = timeout};
  }

  std::string complaint(Job asked) {
    try {
      pool.run(std::move(asked));
    } catch (const Unavailable& error) {
      return error.what();
    }
    return "no complaint";
  }

  bool still_works() { return pool.run(job("nothing")).answer() == "nothing"; }
};

}  // namespace

TEST_CASE_METHOD(FakePool, "a job's death is its own") {
  const FinishedJob ended = pool.run(job("segfault"));
  CHECK(ended.exit.signal == SIGSEGV);
  CHECK(ended.phase == "run");
  CHECK(!ended.result);
  CHECK(still_works());
}

TEST_CASE_METHOD(FakePool, "a hang ends at its limit, or when it is cancelled") {
  const FinishedJob ended = pool.run(job("hang", 0.1));
  CHECK((ended.timed_out && ended.exit.signal == SIGKILL));
  pool.cancel(pool.start(job("hang", 600)));
  CHECK(still_works());
}

TEST_CASE_METHOD(FakePool, "a dead worker is replaced, but not without end") {
  CHECK(pool.run(job("kill it once")).answer() == "kill it once");
  CHECK_CONTAINS(complaint(job("kill the worker")), "the worker keeps dying");
  CHECK(still_works());
}

TEST_CASE_METHOD(FakePool, "a worker that cannot start says why") {
  CHECK_CONTAINS(complaint(job("nothing", 60, "refuse")), "it has no compiler");
  CHECK_CONTAINS(complaint(job("nothing", 60, "die")), "died while starting\nlast words");
}

TEST_CASE_METHOD(FakePool, "garbage is no message and no result") {
  CHECK(pool.run(job("garbage")).answer() == "garbage");
  CHECK(!pool.run(job("bad result")).result);
  CHECK(pool.facts(job("").launch, "name", {}) == Json{{"name", "fake"}});
}

TEST_CASE_METHOD(FakePool, "of a flood of output only the end is kept") {
  const FinishedJob ended = pool.run(job("flood"));
  CHECK(ended.answer() == "flood");
  CHECK((ended.log.ends_with("the end") && ended.log.size() < 100000));
}

}  // namespace fxr
