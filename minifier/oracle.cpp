#include "minifier/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

namespace fxr {
namespace {

/// The attempts of measure() are numbered from here, so that they are independent of the search's.
constexpr int kFirstMeasuringAttempt = 1000;
constexpr int kMostAttempts = 200;
/// A finished candidate waits for those before it. This bounds how many do.
constexpr std::size_t kLookAhead = 4;

}  // namespace

struct Oracle::Slot {
  std::size_t index;
  Program program;
  std::optional<Ticket> ticket{};
  int attempts = 0;
  int hits = 0;
  bool hit = false;
  Verdict verdict{};
};

/// The candidates in flight, in order. Those still running at the end are cancelled.
class Oracle::Slots : public std::deque<Slot> {
 public:
  explicit Slots(Runner& runner) : runner_(runner) {}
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
    return running().size() < runner_.width() && size() < kLookAhead * runner_.width() &&
           std::ranges::none_of(*this, &Slot::hit);
  }

  std::pair<Slot&, Verdict> wait() {
    auto [ticket, verdict] = runner_.wait(running());
    Slot& slot = *std::ranges::find(*this, std::optional(ticket), &Slot::ticket);
    slot.ticket.reset();
    return {slot, std::move(verdict)};
  }

 private:
  Runner& runner_;
};

TrialOptions Oracle::trial_options(int attempt) const {
  return {.stop_after = target_.last_phase(), .attempt = attempt, .timeout = timeout_};
}

void Oracle::judge(Slot& slot, Verdict verdict) {
  const bool hit = target_.hit_by(verdict);
  const bool hopeless = verdict.outcome == Outcome::Invalid ||
                        verdict.outcome == Outcome::Unsupported ||
                        (!hit && verdict.outcome == Outcome::Timeout);
  if (hit || slot.hits == 0) slot.verdict = std::move(verdict);
  slot.hits += hit ? 1 : 0;
  // A flaky candidate must fail twice, or one that fails only by a rare chance would be taken.
  slot.hit = slot.hits >= (flaky() ? 2 : 1);
  if (!slot.hit && !hopeless && ++slot.attempts < attempts_ * (slot.hits + 1))
    slot.ticket = runner_.start(slot.program, trial_options(slot.attempts));
}

std::optional<Oracle::Hit> Oracle::first_hit(const Proposals& proposals, std::size_t from) {
  Slots slots(runner_);
  for (std::size_t next = from; next < proposals.size() || !slots.empty();) {
    if (!slots.empty() && !slots.front().ticket) {
      Slot slot = std::move(slots.front());
      slots.pop_front();
      if (slot.hit) return Hit{slot.index, std::move(slot.program), std::move(slot.verdict)};
      if (slot.hits == 0) on_miss(proposals[slot.index], slot.program, slot.verdict);
    } else if (next < proposals.size() && slots.has_room()) {
      const std::size_t index = next++;
      auto program = proposals[index].make();
      if (!program || !admit(*program)) continue;
      const Ticket ticket = runner_.start(*program, trial_options(0));
      slots.push_back({.index = index, .program = std::move(*program), .ticket = ticket});
    } else {
      auto [slot, verdict] = slots.wait();
      judge(slot, target_.aligned(std::move(verdict)));
    }
  }
  return std::nullopt;
}

Rate Oracle::measure(const Program& program, int runs) {
  Rate rate;
  Slots slots(runner_);
  for (int started = 0; rate.runs < runs;) {
    if (started < runs && slots.running().size() < runner_.width()) {
      slots.push_back(
          {.index = 0,
           .program = {},
           .ticket = runner_.start(program, trial_options(kFirstMeasuringAttempt + started++))});
      continue;
    }
    rate.failures += target_.hit_by(target_.aligned(slots.wait().second)) ? 1 : 0;
    ++rate.runs;
  }
  return rate;
}

void Oracle::expect_rate(double rate) {
  constexpr double kChanceOfAMiss = 0.005;
  const double needed = std::log(kChanceOfAMiss) / std::log1p(-std::clamp(rate, 0.01, 0.95));
  attempts_ = std::min(static_cast<int>(std::ceil(needed)), kMostAttempts);
}

}  // namespace fxr
