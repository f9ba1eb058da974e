#include "minifier/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/graph/validate.hpp"
#include "minifier/journal.hpp"

namespace fxr {
namespace {

constexpr int kConfirmingRuns = 4;
constexpr int kMeasuringRuns = 30;
/// A result that fails this many times less often than the start is a wrong turn.
constexpr double kWrongTurn = 4;
/// Earlier programs are kept to step back to. Those between the start and these are forgotten.
constexpr std::size_t kRememberedSteps = 64;

}  // namespace

Search::Search(State start, const Target& target, double timeout, Runner& runner,
               TensorStore& store, SearchEvents events)
    : runner_(runner),
      store_(store),
      events_(std::move(events)),
      oracle_(runner, target, timeout),
      best_(std::move(start)) {
  visited_.insert(program_key(best_.program, store_));
  oracle_.admit = [this](const Program& candidate) {
    if (events_.out_of_time()) return false;
    validate(candidate);
    return !visited_.contains(program_key(candidate, store_));
  };
  oracle_.on_miss = [this](const Proposal& proposal, const Program& program,
                           const Verdict& verdict) {
    if (verdict.outcome == Outcome::Pass && !proposal.variant.empty())
      variants_[proposal.topic] = proposal.variant;
    if (verdict.failed()) events_.on_other_failure(program, verdict);
  };
}

void Search::run(Pass::Stage stage) {
  do {
    run_to_fixpoint(stage);
  } while (!events_.out_of_time() &&
           (turns_out_flaky() || (has_taken_wrong_turn() && step_back())));
}

void Search::run_to_fixpoint(Pass::Stage stage) {
  std::vector<Pass> chosen;
  std::ranges::copy_if(passes(), std::back_inserter(chosen),
                       [&](const Pass& pass) { return pass.stage <= stage; });
  // The end comes when every pass in a row has had its turn on the same program.
  for (std::size_t at = 0, idle = 0; idle < chosen.size() && !events_.out_of_time();) {
    const Pass& pass = chosen[at];
    const bool progress = run_pass(pass);
    idle = progress ? 0 : idle + 1;
    const bool again = progress && pass.then == Pass::Then::FirstPass;
    at = again ? 0 : (at + 1) % chosen.size();
    if (at == 0 && !again && stage == Pass::Stage::Ops && !oracle_.flaky()) events_.on_settled();
  }
}

bool Search::run_pass(const Pass& pass) {
  events_.on_pass(pass.name);
  bool progress = false;
  for (std::size_t from = 0;;) {
    if (stale_recording_ && pass.stage == Pass::Stage::Ops) record_again();
    auto hit = oracle_.first_hit(pass.propose(best_, store_), from);
    if (!hit) return progress;
    progress = true;
    if (pass.then == Pass::Then::NextProposal) from = hit->index;
    accept(std::move(*hit), pass);
    if (pass.then == Pass::Then::FirstPass) return true;
  }
}

void Search::accept(Oracle::Hit hit, const Pass& pass) {
  if (history_.size() > kRememberedSteps) history_.erase(history_.begin() + 1);
  history_.emplace_back(std::exchange(best_.program, std::move(hit.program)),
                        std::exchange(best_.verdict, std::move(hit.verdict)));
  visited_.insert(program_key(best_.program, store_));
  variants_.clear();
  stale_recording_ |= pass.changes_values;
  events_.on_best(best_, pass.name);
  if (history_.size() == 1) turns_out_flaky();
}

void Search::record_again() {
  best_.recording = runner_.record(best_.program, true).recording;
  stale_recording_ = false;
}

bool Search::turns_out_flaky() {
  if (oracle_.flaky() || best_.verdict.outcome == Outcome::Timeout ||
      best_.verdict.outcome == Outcome::Oom)
    return false;
  if (oracle_.measure(best_.program, kConfirmingRuns).failures == kConfirmingRuns) return false;
  assume_flaky();
  return true;
}

void Search::assume_flaky() {
  first_rate_ = rate_ = oracle_.measure(best_.program, kMeasuringRuns);
  // The estimate is rough, and too few trials cost more than too many.
  const double rate = std::max(rate_->failures, 1) / double{kMeasuringRuns};
  const double error = std::sqrt(rate * (1 - rate) / kMeasuringRuns);
  oracle_.expect_rate(std::max(rate - error, 0.75 * rate));
}

bool Search::has_taken_wrong_turn() {
  if (!first_rate_) return false;
  rate_ = oracle_.measure(best_.program, kMeasuringRuns);
  return rate_->failures == 0 || rate_->value() * kWrongTurn < first_rate_->value();
}

bool Search::step_back() {
  if (history_.empty()) return false;
  std::tie(best_.program, best_.verdict) = std::move(history_.back());
  history_.pop_back();
  variants_.clear();
  stale_recording_ = true;
  events_.on_best(best_, "a step back");
  return true;
}

std::vector<std::string> Search::passing_variants() const {
  std::vector<std::string> all;
  all.reserve(variants_.size());
  for (const auto& entry : variants_) all.push_back(entry.second);
  return all;
}

}  // namespace fxr
