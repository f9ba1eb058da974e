#include "minifier/guard_pages.hpp"

#include <fmt/format.h>

#include "minifier/passes/passes.hpp"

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
  const auto faults = [&](bool reads) -> std::optional<State> {
    guarded.context.guard_reads = reads;
    Verdict fault = runner.run(guarded);
    if (fault.signal != "SIGSEGV" || !fault.failed()) return std::nullopt;
    return State{.program = guarded, .recording = {}, .verdict = std::move(fault)};
  };
  // Pages that stop reads stop writes too, so one trial clears a healthy program.
  auto any = faults(reads_too);
  if (!any) return false;
  auto write = reads_too ? faults(false) : std::nullopt;
  State& found = write && wanted(write->verdict) ? *write : *any;
  if (!wanted(found.verdict)) return false;
  state.program = std::move(found.program);
  state.verdict = std::move(found.verdict);
  return true;
}

State near_the_blame(const State& state, const Filter& filter, Runner& runner, TensorStore& store) {
  constexpr std::size_t kMostGuesses = 4;
  // An abort blames whatever noticed the damage. A torch-level graph is lowered whole.
  if (state.verdict.signal == "SIGABRT" || state.program.context.level != Level::Aten) return state;
  Proposals guesses = propose_blamed(state, store);
  guesses.resize(std::min(guesses.size(), kMostGuesses));
  auto hit = Oracle(runner, {state.verdict, filter}, 0).first_hit(guesses, 0);
  return hit ? State{std::move(hit->program), state.recording, std::move(hit->verdict)} : state;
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
