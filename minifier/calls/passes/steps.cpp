#include "minifier/calls/passes/passes.hpp"

#include <set>

namespace fxr {
namespace {

using StepList = std::vector<Step>;
/// Where a list of steps is: the positions of the repeats around it.
using Path = std::vector<std::ptrdiff_t>;

StepList& steps_at(Scenario& scenario, const Path& path) {
  StepList* steps = &scenario.steps;
  for (const auto position : path) steps = &(*steps)[position].body;
  return *steps;
}

/// Removes a range of steps. Later uses of what they defined get an input in its place, or
/// with `bypass`, the removed step's own first argument.
void remove_steps(Scenario& scenario, const Path& path, std::ptrdiff_t start, std::ptrdiff_t count,
                  bool bypass) {
  StepList& steps = steps_at(scenario, path);
  std::map<std::string, std::string> stand_ins;
  for (const auto& step : std::span(steps).subspan(start, count)) {
    for (const auto& name : step.outs)
      stand_ins[name] =
          bypass && !step.args.empty() ? step.args[0] : stand_in_for(step, name, scenario);
  }
  const std::function<void(Step&)> repair = [&](Step& step) {
    for (auto& name : step.args) name = stand_ins.contains(name) ? stand_ins[name] : name;
    for (const auto& name : step.outs) stand_ins.erase(name);
    std::ranges::for_each(step.body, repair);
  };
  const auto rest = steps.erase(steps.begin() + start, steps.begin() + start + count);
  std::for_each(rest, steps.end(), repair);
}

void add_step_edits(const StepList& steps, const Path& path, std::vector<ScenarioEdit>& edits) {
  for (auto width = (std::ssize(steps) + 1) / 2; width > 0; width /= 2) {
    for (auto end = std::ssize(steps); end >= width; end -= width) {
      edits.emplace_back([=](Scenario& s) {
        steps_at(s, path).erase(steps_at(s, path).begin() + end - width,
                                steps_at(s, path).begin() + end);
      });
      for (const bool bypass : {true, false})
        edits.emplace_back([=](Scenario& s) { remove_steps(s, path, end - width, width, bypass); });
    }
  }
  for (std::ptrdiff_t at = 0; at < std::ssize(steps); ++at) {
    if (steps[at].kind != Step::Kind::Repeat) continue;
    edits.emplace_back([=](Scenario& s) {
      StepList& list = steps_at(s, path);
      const StepList body = list[at].body;
      list.insert(list.erase(list.begin() + at), body.begin(), body.end());
    });
    for (const auto count : {std::int64_t{2}, steps[at].count - 1}) {
      if (count >= 2 && count < steps[at].count)
        edits.emplace_back([=](Scenario& s) { steps_at(s, path)[at].count = count; });
    }
    Path inner = path;
    inner.push_back(at);
    add_step_edits(steps[at].body, inner, edits);
  }
}

}  // namespace

Proposals<Scenario> propose_steps(const Failing<Scenario>& best) {
  std::vector<ScenarioEdit> edits;
  add_step_edits(best.candidate.steps, {}, edits);
  return applying(edits, best.candidate);
}

}  // namespace fxr
