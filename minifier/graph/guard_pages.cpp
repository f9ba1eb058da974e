#include "minifier/graph/guard_pages.hpp"

#include <fmt/format.h>

#include "harness/verdict/signature.hpp"
#include "minifier/engine/oracle.hpp"
#include "minifier/graph/passes/passes.hpp"

namespace fxr {

bool can_guard(const Runnable& runnable) {
  const Context& context = runnable.context;
  // The allocator is installed in Python.
  return !context.backend->runs_in_cpp && !context.guard_memory &&
         !runnable.graph.uses_device("cuda");
}

bool try_guard_pages(State& state, bool reads_too,
                     const std::function<bool(const Verdict&)>& wanted, GraphRunner& runner) {
  Runnable guarded = state.runnable;
  guarded.context.guard_memory = true;
  guarded.context.accuracy.check = false;
  const auto start = [&](bool reads) {
    guarded.context.guard_reads = reads;
    return runner.start(guarded, {});
  };
  const auto fault_of = [&](Ticket ticket, bool reads) -> std::optional<State> {
    guarded.context.guard_reads = reads;
    Verdict fault = runner.wait({&ticket, 1}).second;
    if (fault.signal != "SIGSEGV" || !fault.failed()) return std::nullopt;
    return State{.runnable = guarded, .recording = {}, .verdict = std::move(fault)};
  };
  // Pages that stop reads stop writes too, so one trial clears a healthy graph. One that has
  // crashed is hardly healthy, so its second trial does not wait for the first.
  const Ticket first = start(reads_too);
  std::optional<Ticket> second;
  if (reads_too && state.verdict.is_memory_fault() && runner.width() > 1) second = start(false);
  auto any = fault_of(first, reads_too);
  if (!any) {
    if (second) runner.cancel(*second);
    return false;
  }
  auto write = reads_too ? fault_of(second ? *second : start(false), false) : std::nullopt;
  State& found = write && wanted(write->verdict) ? *write : *any;
  if (!wanted(found.verdict)) return false;
  state.runnable = std::move(found.runnable);
  state.verdict = std::move(found.verdict);
  return true;
}

State near_the_blame(const State& state, const Filter& filter, GraphRunner& runner,
                     TensorStore& store) {
  constexpr std::size_t kMostGuesses = 4;
  // An abort blames whatever noticed the damage. A torch-level graph is lowered whole.
  if (state.verdict.signal == "SIGABRT" || state.runnable.context.level != Level::Aten)
    return state;
  GraphProposals guesses = propose_blamed(state, store);
  guesses.resize(std::min(guesses.size(), kMostGuesses));
  auto hit = Oracle<Runnable>(runner, Target(state.verdict, filter), 0).first_hit(guesses, 0);
  return hit ? State{std::move(hit->failing.candidate), state.recording,
                     std::move(hit->failing.verdict)}
             : state;
}

std::string guard_pages_note(const Failing<Runnable>& found, const Verdict& first) {
  const bool showed_otherwise = !Target(first).hit_by(found.verdict);
  return fmt::format(
      "This is an out-of-bounds access ({}). The repro needs guard pages to fault at once, and "
      "builds their allocator with the C++ compiler.{}",
      found.candidate.context.guard_reads ? "a read or a write" : "a write",
      showed_otherwise
          ? " Without them the input showed as `" + without_site(first.signature) + "`."
          : "");
}

}  // namespace fxr
