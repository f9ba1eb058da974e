#include "minifier/calls/runner.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"

namespace fxr {

Verdict verdict_on(const Finding& finding) {
  CheckReport alone("");
  alone.invariants.clear();
  alone.findings = {finding};
  return {.outcome = Outcome::Mismatch,
          .phase = "run",
          .message = fmt::format("A breach of {}, by a tensor kept through: {}", finding.invariant,
                                 finding.kept),
          .signature = fmt::format("{}: {}", finding.invariant, finding.kept),
          .detail = render_text(alone)};
}

const std::optional<Finding>& ScenarioRunner::look_for_one_of(const CheckReport& report) {
  for (const auto& finding : report.findings) {
    // A breach by the runtime says more than the stale read that brought it out.
    const bool better =
        !wanted_ || (wanted_->invariant == kNoStaleRead && finding.invariant != kNoStaleRead);
    if (better && filter_.accepts(verdict_on(finding))) wanted_ = finding;
  }
  return wanted_;
}

Verdict ScenarioRunner::pick(const CheckReport& report) const {
  const Target target(verdict_on(wanted_.value()), filter_);
  for (const auto& finding : report.findings) {
    if (target.hit_by(verdict_on(finding))) return verdict_on(finding);
  }
  return {};
}

Ticket ScenarioRunner::start(const Scenario& scenario, const TrialOptions& /*options*/) {
  check_interrupt();
  Started& started = started_[next_] = {.scenario = scenario};
  // The model costs nothing, and rules out most candidates before they reach a GPU.
  const CheckReport modelled = run_scenario(scenario, "model", installation_);
  if (runtime_ == "model") {
    started.verdict = pick(modelled);
  } else if (wanted_.value().killed_at.empty() ||
             std::ranges::count(modelled.findings, wanted_->kept, &Finding::kept) > 0) {
    started.job = installation_.pool().start(scenario_job(scenario, runtime_, installation_));
  }
  return next_++;
}

std::pair<Ticket, Verdict> ScenarioRunner::wait(std::span<const Ticket> tickets) {
  std::vector<Ticket> jobs;
  for (const Ticket ticket : tickets) {
    if (!started_.at(ticket).job) return {ticket, started_.extract(ticket).mapped().verdict};
    jobs.push_back(*started_.at(ticket).job);
  }
  const auto [job, ended] = installation_.pool().wait(jobs);
  const Ticket ticket = tickets[std::ranges::find(jobs, job) - jobs.begin()];
  try {
    return {ticket,
            pick(judge_scenario(started_.extract(ticket).mapped().scenario, runtime_, ended))};
  } catch (const InputError& fault) {
    return {ticket, {.outcome = Outcome::Invalid, .message = fault.what()}};
  }
}

void ScenarioRunner::cancel(Ticket ticket) {
  if (const auto job = started_.extract(ticket).mapped().job) installation_.pool().cancel(*job);
}

}  // namespace fxr
