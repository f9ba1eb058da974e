#pragma once

#include "harness/trial/pool.hpp"

namespace fxr {

/// The verdict on a job of a worker. Unless eager is itself what is `tested`, a failure in eager
/// makes the graph invalid.
Verdict classify(const Ended& ended, bool eager_is_tested);

/// The verdict on an ordinary Python program, from how it exited and what it printed.
Verdict classify_program(Ended ended);

/// Whether a run of repro.py in a fresh interpreter failed as `expected` did.
bool script_reproduces(const Ended& ended, const Verdict& expected);

Json encode(const Verdict& verdict);
Verdict decode_verdict(const Json& json);

}  // namespace fxr
