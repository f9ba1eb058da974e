#include "minifier/source/runner.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/share/plain.hpp"

namespace fxr {
namespace {

Verdict turned_down(const std::string& why) {
  return {.outcome = Outcome::Invalid, .message = why};
}

}  // namespace

bool Criteria::is_met_by(const Verdict& verdict, const Source& source) const {
  if (!source.check.empty() && is_failed_assertion(failure))
    return is_failed_assertion(verdict) && users_frame(verdict.frames)->code == source.check;
  return same_failure(without_words(failure, source.replaced_words),
                      without_words(verdict, source.replaced_words),
                      is_checked() ? Match::Wording : Match::Signature);
}

bool Criteria::is_checked() const { return is_check(failure) || is_failed_assertion(failure); }

bool Criteria::counts_as_pass(const Verdict& verdict) const {
  return verdict.outcome == Outcome::Pass ||
         (uncompiled_error && same_failure(*uncompiled_error, verdict));
}

bool Criteria::screen_suffices() const {
  return screens_on_cpu && is_from_compiler(failure) && !is_checked();
}

std::string Criteria::key() const {
  return fmt::format("{} {} {} {} {} {} {} {}", failure.signature,
                     backend == nullptr ? "" : backend->name, cure ? cure->name : "",
                     no_cure ? no_cure->name : "", poison, other_numbers, no_draws, also_backward);
}

double SourceRunner::uncompiled_limit() const {
  constexpr double kTimeFactor = 4;
  // On a GPU it may have to wait for its context.
  const double least = jobs_.uses_gpu() ? 15 : 5;
  return std::max(least, kTimeFactor * criteria.uncompiled_seconds);
}

SourceRequest SourceRunner::request_for(Trial::Step step) const {
  if (step == Trial::Step::Cured) return request_with(criteria.cure.value());
  if (step == Trial::Step::NotCured) return request_with(criteria.no_cure.value());
  if (step == Trial::Step::Compiled)
    return criteria.backend == nullptr ? SourceRequest{}
                                       : request_with(cheaper_backend(*criteria.backend));
  return {.backend = SourceRequest::kUncompiled,
          .poison = criteria.poison,
          .on_cpu = step == Trial::Step::Screened,
          .other_numbers = criteria.other_numbers,
          .no_draws = criteria.no_draws,
          .also_backward = criteria.also_backward};
}

Ticket SourceRunner::start(const Source& source, const TrialOptions& options) {
  const auto step = criteria.screens_on_cpu ? Trial::Step::Screened : Trial::Step::Uncompiled;
  SourceRequest request = request_for(step);
  request.seed = options.attempt;
  trials_[next_] = {.source = source,
                    .options = options,
                    .step = step,
                    .job = jobs_.start(source, request, uncompiled_limit())};
  return next_++;
}

std::optional<Verdict> SourceRunner::advance(Trial& trial, Verdict verdict) {
  using enum Trial::Step;
  const auto run = [&](Trial::Step step) {
    const double limit =
        trial.options.timeout > 0 ? trial.options.timeout : installation_.timeout();
    SourceRequest request = request_for(trial.step = step);
    request.seed = trial.options.attempt;
    trial.job = jobs_.start(trial.source, std::move(request), limit + trial.uncompiled_seconds);
    return std::nullopt;
  };
  if (trial.step == NotCured) {
    if (!criteria.is_met_by(verdict, trial.source)) return turned_down("cured, unlike the program");
  } else if (trial.step != Compiled) {
    if (!criteria.counts_as_pass(verdict))
      return turned_down((trial.step == Cured ? "not cured: " : "uncompiled: ") +
                         verdict.signature);
    if (!trial.compiled.failed()) {
      trial.uncompiled_seconds = verdict.seconds;
      return run(Compiled);
    }
  } else if (!criteria.is_met_by(verdict, trial.source)) {
    // Only a failure inside the compiler is worth telling the user about.
    const bool noteworthy =
        verdict.outcome != Outcome::Exception ||
        (is_from_compiler(verdict) && !is_unsupported_code(verdict) && !is_stale_read(verdict));
    return noteworthy ? verdict : Verdict{.message = verdict.signature, .seconds = verdict.seconds};
  } else {
    trial.compiled = std::move(verdict);
    trial.compiled.signature = criteria.failure.signature;
    if (criteria.screens_on_cpu && !criteria.screen_suffices()) return run(Uncompiled);
  }
  if (criteria.cure && trial.step < Cured) return run(Cured);
  if (criteria.no_cure && trial.step < NotCured) return run(NotCured);
  criteria.uncompiled_seconds = trial.uncompiled_seconds;
  return trial.compiled;
}

std::pair<Ticket, Verdict> SourceRunner::wait(std::span<const Ticket> tickets) {
  while (true) {
    std::vector<Ticket> running;
    for (const Ticket ticket : tickets) running.push_back(trials_.at(ticket).job);
    auto [job, ended] = jobs_.wait(running);
    const Ticket ticket = tickets[std::ranges::find(running, job) - running.begin()];
    if (auto verdict = advance(trials_.at(ticket), std::move(ended))) {
      trials_.erase(ticket);
      return {ticket, std::move(*verdict)};
    }
  }
}

void SourceRunner::cancel(Ticket ticket) { jobs_.cancel(trials_.extract(ticket).mapped().job); }

}  // namespace fxr
