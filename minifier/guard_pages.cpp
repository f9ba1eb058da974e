#include "minifier/guard_pages.hpp"

#include <fmt/format.h>

namespace fxr {

bool can_guard(const Program& program) {
  const Context& context = program.context;
  // The allocator is installed in Python, and these backends run the graph in another process.
  const bool in_python = context.backend != "aoti" && !context.backend.starts_with("libtorch");
  return in_python && !context.guard_memory && !program.graph.uses_device("cuda");
}

bool try_guard_pages(State& state, bool reads_too,
                     const std::function<bool(const Verdict&)>& wanted, Runner& runner) {
  Program guarded = state.program;
  guarded.context.guard_memory = true;
  guarded.context.accuracy.check = false;
  for (const bool reads : {false, true}) {
    if (reads && !reads_too) break;
    guarded.context.guard_reads = reads;
    Verdict fault = runner.run(guarded);
    if (fault.signal != "SIGSEGV" || !fault.failed() || !wanted(fault)) continue;
    state.program = std::move(guarded);
    state.verdict = std::move(fault);
    return true;
  }
  return false;
}

std::string guard_pages_note(const Result& result) {
  const bool showed_otherwise = result.first.signature != result.verdict.signature;
  return fmt::format(
      "This is an out-of-bounds access ({}). The repro needs guard pages to fault at once, and "
      "builds their allocator with the C++ compiler.{}",
      result.program.context.guard_reads ? "a read or a write" : "a write",
      showed_otherwise ? " Without them the input showed as `" + result.first.signature + "`."
                       : "");
}

}  // namespace fxr
