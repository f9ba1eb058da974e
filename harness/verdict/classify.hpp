#pragma once

#include "harness/verdict/ended.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

/// The verdict on a job of a worker. Unless eager is itself what is `tested`, a failure in eager
/// makes the graph invalid.
Verdict classify(const Ended& ended, bool eager_is_tested);

/// The verdict on an ordinary Python program, from how it exited and what it printed.
Verdict classify_program(Ended ended);

/// The verdict on a graph's repro.py, whose result is the exception that ended it, if one did. A
/// script that had to be stopped from outside has shown nothing, and passes.
Verdict classify_repro(Ended ended);

/// The verdict on a program whose result is the exception that ended it, if one did. It has no
/// phase, and its signature names only those functions that are torch's.
Verdict classify_source(Ended ended);

/// Whether it is the error for reading a dead output of a CUDA graph.
bool is_stale_read(const Verdict& verdict);
/// Whether an exception came out of a compiler of torch, or out of code that one generated.
bool is_from_compiler(const Verdict& verdict);
/// Whether it only says that the compiler does not support some code, as a graph break does.
bool is_unsupported_code(const Verdict& verdict);

Json encode(const Verdict& verdict);
Verdict decode_verdict(const Json& json);

}  // namespace fxr
