#include "harness/cudagraph/remedies.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/cudagraph/plan.hpp"

namespace fxr {
namespace {

using Steps = std::vector<Step>;
using Rewrite = std::function<Steps(const Step&)>;

struct Candidate {
  std::string advice;
  Steps steps;
};

Steps rewritten(const Steps& steps, const Rewrite& rewrite) {
  Steps out;
  for (Step step : steps) {
    step.body = rewritten(step.body, rewrite);
    for (auto& made : rewrite(step)) out.push_back(std::move(made));
  }
  return out;
}

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const auto& step : steps) {
    visit(step);
    for_each_step(step.body, visit);
  }
}

Step mark_at(const Step& step) { return {.kind = Step::Kind::MarkStep, .line = step.line}; }

/// Does a graph's first call, and the calls that lead up to it, before anything is compiled.
Steps with_caches_filled(const Scenario& scenario) {
  Steps warm_up;
  std::size_t needed = 0;
  std::vector<std::string> filled;
  for_each_step(scenario.steps, [&](const Step& step) {
    if (step.outs.empty() && step.graph.empty()) return;
    warm_up.push_back(step);
    if (step.graph.empty()) return;
    warm_up.back().kind = Step::Kind::FillCache;
    if (!has_cache(scenario.graphs.at(step.graph)) || std::ranges::count(filled, step.graph) > 0)
      return;
    filled.push_back(step.graph);
    needed = warm_up.size();
  });
  warm_up.resize(needed);
  if (needed > 0) warm_up.insert(warm_up.end(), scenario.steps.begin(), scenario.steps.end());
  return warm_up;
}

Steps followed_by_clones(const Step& step) {
  Steps out{step};
  for (const auto& name : step.kind == Step::Kind::Call ? step.outs : std::vector<std::string>{}) {
    out.push_back({.kind = Step::Kind::Copy,
                   .args = {name},
                   .outs = {name},
                   .how = "clone",
                   .line = step.line});
  }
  return out;
}

std::vector<Candidate> candidates(const Scenario& scenario) {
  const auto place = [&](const Step& step) {
    return fmt::format("{}:{}", scenario.file, step.line);
  };
  std::vector<Candidate> all;
  if (auto steps = with_caches_filled(scenario); !steps.empty())
    all.push_back({"Fill the cache first, with one call before compiling", std::move(steps)});
  // Each candidate is a run of the whole scenario.
  constexpr int kMostLoops = 8;
  int loops = 0;
  for_each_step(scenario.steps, [&](const Step& loop) {
    if (loop.kind != Step::Kind::Repeat || ++loops > kMostLoops) return;
    all.push_back({"Mark a step at the start of each iteration, before " + place(loop.body.at(0)),
                   rewritten(scenario.steps, [&](Step step) {
                     if (step.line == loop.line && step.kind == loop.kind)
                       step.body.insert(step.body.begin(), mark_at(step));
                     return Steps{step};
                   })});
  });
  Steps marked = scenario.steps;
  marked.insert(marked.begin(), mark_at(marked.at(0)));
  all.push_back(
      {"Mark a step once for all the steps, before " + place(marked[0]), std::move(marked)});
  all.push_back({"Mark a step before every call", rewritten(scenario.steps, [](const Step& step) {
                   return step.kind == Step::Kind::Call ? Steps{mark_at(step), step} : Steps{step};
                 })});
  all.push_back({"Clone the outputs of each call as soon as it returns",
                 rewritten(scenario.steps, followed_by_clones)});
  return all;
}

}  // namespace

CheckReport check_scenario(const Scenario& scenario, Installation& installation) {
  const auto runtime = choose_runtime(installation);
  CheckReport report = run_scenario(scenario, runtime, installation);
  if (report.invariants[kNoStaleRead] != "breached" || !installation.settings().remedies)
    return report;
  std::vector<Remedy> remedies;
  for (auto& [advice, steps] : candidates(scenario)) {
    Scenario changed = scenario;
    changed.steps = std::move(steps);
    // A remedy that holds for one round only by never freeing anything is none.
    changed.rounds = std::max<std::int64_t>(changed.rounds, 3);
    const auto clean = [&](const std::string& on) {
      return run_scenario(changed, on, installation).findings.empty();
    };
    try {
      remedies.push_back(
          {.advice = advice, .works = clean("model") && (runtime == "model" || clean(runtime))});
    } catch (const InputError& fault) {
      // Its steps can take a scenario over the limit.
      report.notes.push_back(fmt::format("Not tried: {} ({}).", advice, fault.what()));
    }
  }
  for (auto& finding : report.findings) {
    if (finding.invariant == kNoStaleRead) set_remedies(finding, remedies);
    if (finding.invariant != kNoStaleRead && !finding.killed_at.empty())
      finding.remedy =
          "This is a fault of the runtime. A program avoids it by making no stale read.";
  }
  return report;
}

}  // namespace fxr
