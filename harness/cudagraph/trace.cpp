#include "harness/cudagraph/trace.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>
#include <utility>

#include "harness/base/text.hpp"
#include "harness/cudagraph/scenario.hpp"

namespace fxr {
namespace {

/// Once a program marks steps, only marks start generations. So a mark is safe before a call
/// exactly if no output from before that call is used after it.
class MarkAdviser {
 public:
  explicit MarkAdviser(const Trace& trace) : calls_(trace.calls), safe_(calls_.size()) {
    std::vector<int> change(calls_.size() + 1);
    for (const auto& use : trace.uses) {
      ++change[use.made + 1];
      --change[use.after + 1];
    }
    for (std::size_t at = 0, held = 0; at < calls_.size(); ++at) {
      held += change[at];
      safe_[at] = held == 0 && !calls_[at].backward;
    }
  }

  [[nodiscard]] Remedy advise(const TracedUse& use) const {
    const std::string mark = "Mark a step with torch.compiler.cudagraph_mark_step_begin()";
    const auto first = calls_.begin() + static_cast<std::ptrdiff_t>(use.made);
    const auto last = calls_.begin() + static_cast<std::ptrdiff_t>(use.after);
    if (use.kept == "cache" || !frees_memory(use))
      return {.advice = "Mark a step, wherever the mark is put"};
    if (std::any_of(first + 1, last + 1, [](const TracedCall& call) { return call.after_mark; })) {
      const auto line = safe_line(*first);
      return {
          .advice = line.empty()
                        ? "Mark steps only at the start of each iteration, not between the calls"
                        : "Mark steps only before " + line + ", not between the calls",
          .works = true};
    }
    if (const auto line = safe_line(*first); !line.empty())
      return {.advice = mark + " before " + line + ", each time that line runs", .works = true};
    std::size_t start = use.made;
    while (start > 0 && !safe_[start]) --start;
    return {.advice = mark + " at the start of each iteration, ahead of its first call at " +
                      calls_[start].site(),
            .works = true};
  }

 private:
  /// A generation keeps all its outputs. One that never ends is only acceptable if it is a single
  /// pass through different functions, and not a loop that would grow the pool for ever.
  [[nodiscard]] bool frees_memory(const TracedUse& use) const {
    if (std::count(safe_.begin() + 1, safe_.end(), true) > 0 &&
        std::count(safe_.begin() + static_cast<std::ptrdiff_t>(use.after) + 1, safe_.end(), true) >
            0)
      return true;
    std::size_t start = use.made;
    while (start > 0 && !safe_[start]) --start;
    std::set<std::string> seen;
    for (std::size_t at = start; at < calls_.size() && (at == start || !safe_[at]); ++at) {
      if (!seen.insert(calls_[at].function + calls_[at].site()).second) return start > 0;
    }
    return true;
  }

  /// The innermost line on the call's stack that is only ever reached at a safe point.
  [[nodiscard]] std::string safe_line(const TracedCall& call) const {
    for (auto depth = call.stack.size(); depth-- > 0;) {
      const auto reached_unsafely = [&](const TracedCall& other) {
        return depth < other.stack.size() && depth >= other.continued &&
               other.stack[depth] == call.stack[depth] && !safe_[&other - calls_.data()];
      };
      if (std::ranges::none_of(calls_, reached_unsafely)) return call.stack[depth];
    }
    return "";
  }

  const std::vector<TracedCall>& calls_;
  std::vector<bool> safe_;
};

std::vector<Remedy> remedies_for(const Trace& trace, const TracedUse& use,
                                 const MarkAdviser& marks) {
  const TracedCall& producer = trace.calls[use.made];
  if (use.kept == "cache") {
    return {
        {"Fill the cache first: run the code at " + use.kept_at + " once before compiling", true},
        marks.advise(use),
        {"Clone the outputs of the call at " + producer.site(), false}};
  }
  if (producer.backward)
    return {
        {"Set gradients to None after each step, or give them memory of their own before the first "
         "backward pass",
         true}};
  if (use.by_graph && trace.calls[use.after].backward)
    return {{"Run the backward pass at " + use.read_at + " before the call or mark at " +
                 trace.calls[use.killed.value()].site(),
             true}};
  const Remedy clone{
      "Clone the output of the call at " + producer.site() + " as soon as it returns", true};
  if (producer.alone) return {clone};
  Remedy mark = marks.advise(use);
  mark.marks_steps = true;
  const Remedy every{"Mark a step before every call", false, true};
  if (!mark.works) return {clone, mark};
  // Between the layers of one model a mark saves a copy for each layer.
  return use.by_graph ? std::vector{mark, clone, every} : std::vector{clone, mark, every};
}

}  // namespace

Trace read_trace(const fs::path& path) {
  Trace trace;
  std::int64_t generation = 0;
  bool marked = false;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Json event = Json::parse(line, nullptr, false);
    marked |= event.contains("mark");
    trace.on_gpu |= event.contains("device") && event.at("device") == "cuda";
    if (event.contains("call")) {
      generation += event.at("starts_generation") == true ? 1 : 0;
      trace.calls.push_back({event.at("function"), event.at("role") == "backward", generation,
                             event.at("stack"), event.at("continued"), std::exchange(marked, false),
                             event.value("alone", false)});
    }
    // A forked process goes on from calls that are in its parent's log.
    if (!event.contains("use") || event.at("after") > trace.calls.size()) continue;
    const auto position = [&](const char* key) { return event.at(key).get<std::size_t>() - 1; };
    trace.uses.push_back(
        {position("use"), position("after"),
         event.at("killed_by").is_null() ? std::nullopt : std::optional(position("killed_by")),
         event.at("by_graph"), event.at("produced_at"), event.at("kept"), event.at("kept_at"),
         event.at("read_at"), event.value("clonable", false)});
  }
  return trace;
}

void judge_trace(const Trace& trace, CheckReport& report) {
  if (!trace.calls.empty()) report.exercised(kNoStaleRead);
  const MarkAdviser marks(trace);
  for (const auto& use : trace.uses) {
    if (!use.killed) continue;
    const TracedCall& producer = trace.calls[use.made];
    const TracedCall& killer = trace.calls[*use.killed];
    Finding seen{.invariant = kNoStaleRead,
                 .produced_at = use.produced_at.empty() ? producer.site() : use.produced_at,
                 .kept = use.kept,
                 .kept_at = use.kept_at,
                 .killed_at = killer.site(),
                 .read_at = use.read_at};
    seen.cause =
        fmt::format("{} {} {} {}", seen.produced_at, producer.site(), use.kept, use.kept_at);
    seen.timeline.push_back({producer.generation, "made", seen.produced_at});
    if (!use.kept_at.empty()) seen.timeline.push_back({producer.generation, "kept", use.kept_at});
    seen.timeline.push_back({killer.generation, "killed", seen.killed_at});
    seen.timeline.push_back({trace.calls[use.after].generation, "read", use.read_at});
    Finding* finding = report.add(std::move(seen));
    if (finding == nullptr) continue;
    auto remedies = remedies_for(trace, use, marks);
    // It moves the storage, which an alias that holds only the address does not follow.
    if (use.clonable && use.kept != "DLPack") {
      remedies.push_back(
          {"Have torch clone the outputs that are still held: set "
           "torch._inductor.config.triton.cudagraph_trees_generation_cloning to "
           "\"user_visible\"",
           true});
    }
    set_remedies(*finding, std::move(remedies));
  }
}

std::string scenario_for(const Trace& trace, const TracedUse& use) {
  const TracedCall& killer = trace.calls[use.killed.value()];
  const auto comment = [](const std::string& place) {
    return "  # " + std::string(first_line(printable(place))) + "\n";
  };
  auto out = fmt::format(
      "# The graphs are stand-ins. The order of calls, keeping and reading is the "
      "program's.\nversion: {}\ninputs:\n  x: [4, 4]\ngraphs:\n"
      "  producer: |\n    def producer(x):\n        return {}\n",
      kScenarioVersion, use.kept == "cache" ? "x + cached(x.cos())" : "x.sin()");
  const bool same = killer.function == trace.calls[use.made].function || use.kept == "cache";
  if (!same) out += "  later: |\n    def later(x):\n        return x * 2\n";
  out += "steps:\n  - {call: producer, args: [x], out: [kept]}" +
         comment(trace.calls[use.made].site());
  if (one_of(use.kept, {"detach", "view", "DLPack"}))
    out += fmt::format("  - {{alias: kept, as: kept, how: {}}}{}", lower(use.kept),
                       comment(use.kept_at));
  if (killer.after_mark) out += "  - mark_step\n";
  const bool fed = use.by_graph && use.after == *use.killed;
  out += fmt::format("  - {{call: {}, args: [{}], out: [next]}}{}", same ? "producer" : "later",
                     fed && use.kept != "cache" ? "kept" : "x", comment(killer.site()));
  return fed || use.kept == "cache" ? out : out + "  - {read: kept}" + comment(use.read_at);
}

}  // namespace fxr
