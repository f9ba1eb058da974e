#pragma once

#include "harness/verdict/finished_job.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

/// The verdict on a job of a worker. Unless eager is itself what is `tested`, a failure in eager
/// makes the graph invalid.
Verdict classify(const FinishedJob& ended, bool eager_is_tested);

/// The verdict on an ordinary Python program, from how it exited and what it printed.
Verdict classify_program(FinishedJob ended);

/// The verdict on a graph's repro.py, whose result is the exception that ended it, if one did. A
/// script that had to be stopped from outside has shown nothing, and passes.
Verdict classify_repro(FinishedJob ended);

/// The verdict on a program whose result is the exception that ended it, if one did. It has no
/// phase, and its signature names only those functions that are torch's.
Verdict classify_source(FinishedJob ended);
/// The signature that classify_source() gives, from the rest of such a verdict.
std::string source_signature(const Verdict& verdict);

/// Whether it is the error for reading a dead output of a CUDA graph.
bool is_stale_read(const Verdict& verdict);
/// Whether an exception came out of a compiler of torch, or out of code that one generated.
bool is_from_compiler(const Verdict& verdict);
/// Whether it came out of Inductor's own code.
bool is_from_inductor(const Verdict& verdict);
/// Whether the program raised it itself, perhaps having looked at what compiled code did.
bool is_check(const Verdict& verdict);
/// Whether an assertion of the user's has failed, even inside a compiled function.
bool is_failed_assertion(const Verdict& verdict);
/// Whether it says no more than that something else has failed, as an exit status does.
bool hides_its_cause(const Verdict& verdict);
/// Whether it only says that the compiler does not support some code, as a graph break does.
bool is_unsupported_code(const Verdict& verdict);

/// The `--json` form.
Json encode(const Verdict& verdict);
/// The form in journals and bundles, which decode_verdict() reads.
Json stored_form(const Verdict& verdict);
Verdict decode_verdict(const Json& json);

}  // namespace fxr
