#pragma once

#include <algorithm>
#include <deque>

#include "harness/verdict/target.hpp"
#include "minifier/engine/flakiness.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// Decides which candidates still fail in the same way.
template <typename T>
class Oracle {
 public:
  struct Hit {
    std::size_t index;
    Failing<T> failing;
  };

  /// `timeout` limits each trial; 0 leaves that to the runner.
  Oracle(Runner<T>& runner, Target target, double timeout)
      : runner_(runner), target_(std::move(target)), timeout_(timeout) {}

  /// The first proposal at or after `from` that hits the target. Later ones run ahead of their
  /// turn, but are judged in order, so the number of jobs does not change the answer.
  std::optional<Hit> first_hit(const Proposals<T>& proposals, std::size_t from) {
    Slots slots(runner_);
    for (std::size_t next = from; next < proposals.size() || !slots.empty();) {
      if (!slots.empty() && !slots.front().ticket) {
        Slot slot = std::move(slots.front());
        slots.pop_front();
        if (slot.hit) return Hit{slot.index, std::move(slot.tried)};
        if (slot.hits == 0) on_miss(proposals[slot.index], slot.tried);
      } else if (next < proposals.size() && slots.has_room()) {
        const std::size_t index = next++;
        auto candidate = proposals[index].make();
        if (!candidate || !admit(*candidate)) continue;
        const Ticket ticket = runner_.start(*candidate, trial_options(0));
        slots.push_back({.index = index, .tried = {std::move(*candidate), {}}, .ticket = ticket});
      } else {
        auto [slot, verdict] = slots.wait();
        judge(slot, verdict);
      }
    }
    return std::nullopt;
  }

  /// Runs `candidate` `runs` times, on top of the trials that first_hit() gave it.
  Rate measure(const T& candidate, int runs) {
    Rate rate;
    Slots slots(runner_);
    for (int started = 0; rate.runs < runs;) {
      if (started < runs && slots.running().size() < runner_.width()) {
        slots.push_back({.ticket = runner_.start(
                             candidate, trial_options(kFirstMeasuringAttempt + started++))});
        continue;
      }
      rate.failures += target_.hit_by(slots.wait().second) ? 1 : 0;
      ++rate.runs;
    }
    return rate;
  }

  /// From now on a candidate gets enough trials to fail twice, if it fails at this rate.
  void expect_rate(Rate rate) { attempts_ = attempts_for(rate); }
  [[nodiscard]] bool flaky() const { return attempts_ > 1; }

  /// Whether a candidate is worth a trial at all. Also the place to stop: it may throw.
  std::function<bool(const T&)> admit = [](const T&) { return true; };
  /// Told of each candidate that is turned down, in order.
  std::function<void(const Proposal<T>&, const Failing<T>&)> on_miss = [](auto&&...) {};

 private:
  /// The attempts of measure() are numbered from here, so that they are apart from the search's.
  static constexpr int kFirstMeasuringAttempt = 1000;
  /// A finished candidate waits for those before it. This bounds how many do.
  static constexpr std::size_t kLookAhead = 4;

  struct Slot {
    std::size_t index = 0;
    Failing<T> tried{};
    std::optional<Ticket> ticket{};
    int attempts = 0;
    int hits = 0;
    bool hit = false;
  };

  /// The candidates in flight, in order. Those still running at the end are cancelled.
  class Slots : public std::deque<Slot> {
   public:
    explicit Slots(Runner<T>& runner) : runner_(runner) {}
    ~Slots() {
      for (const Ticket ticket : running()) runner_.cancel(ticket);
    }
    Slots(const Slots&) = delete;
    Slots& operator=(const Slots&) = delete;

    [[nodiscard]] std::vector<Ticket> running() const {
      std::vector<Ticket> tickets;
      for (const auto& slot : *this) {
        if (slot.ticket) tickets.push_back(*slot.ticket);
      }
      return tickets;
    }

    [[nodiscard]] bool has_room() const {
      return running().size() < runner_.width() && this->size() < kLookAhead * runner_.width() &&
             std::ranges::none_of(*this, &Slot::hit);
    }

    std::pair<Slot&, Verdict> wait() {
      auto [ticket, verdict] = runner_.wait(running());
      Slot& slot = *std::ranges::find(*this, std::optional(ticket), &Slot::ticket);
      slot.ticket.reset();
      return {slot, std::move(verdict)};
    }

   private:
    Runner<T>& runner_;
  };

  [[nodiscard]] TrialOptions trial_options(int attempt) const {
    return {.stop_after = target_.last_phase(), .attempt = attempt, .timeout = timeout_};
  }

  void judge(Slot& slot, const Verdict& verdict) {
    const bool hit = target_.hit_by(verdict);
    const bool hopeless = verdict.outcome == Outcome::Invalid ||
                          verdict.outcome == Outcome::Unsupported ||
                          (!hit && verdict.outcome == Outcome::Timeout);
    if (hit || slot.hits == 0) slot.tried.verdict = verdict;
    slot.hits += hit ? 1 : 0;
    // A flaky candidate must fail twice, or one that fails only by a rare chance would be taken.
    slot.hit = slot.hits >= (flaky() ? 2 : 1);
    if (!slot.hit && !hopeless && ++slot.attempts < attempts_ * (slot.hits + 1))
      slot.ticket = runner_.start(slot.tried.candidate, trial_options(slot.attempts));
  }

  Runner<T>& runner_;
  Target target_;
  double timeout_;
  int attempts_ = 1;
};

}  // namespace fxr
