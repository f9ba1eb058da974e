#include "harness/verdict/run_in_order.hpp"

#include <algorithm>
#include <deque>

namespace fxr {
namespace {

struct Turn {
  std::size_t item = 0;
  std::optional<Ticket> ticket{};
  Verdict verdict{};
  bool may_settle = false;
};

/// The items in flight, in order. Those still running at the end are cancelled.
class Turns : public std::deque<Turn> {
 public:
  explicit Turns(Trials& trials) : trials_(trials) {}
  ~Turns() {
    for (const Ticket ticket : running()) trials_.cancel(ticket);
  }
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  [[nodiscard]] std::vector<Ticket> running() const {
    std::vector<Ticket> tickets;
    for (const Turn& turn : *this) {
      if (turn.ticket) tickets.push_back(*turn.ticket);
    }
    return tickets;
  }

  [[nodiscard]] bool has_room() const {
    // A finished item waits for those before it. This bounds how many do.
    constexpr std::size_t kLookAhead = 4;
    return running().size() < trials_.width() && size() < kLookAhead * trials_.width() &&
           std::ranges::none_of(*this, &Turn::may_settle);
  }

 private:
  Trials& trials_;
};

}  // namespace

std::optional<std::size_t> run_in_order(Trials& trials, const Items& items) {
  Turns turns(trials);
  for (std::size_t next = 0; next < items.count || !turns.empty();) {
    if (!turns.empty() && !turns.front().ticket) {
      const Turn turn = std::move(turns.front());
      turns.pop_front();
      if (items.settles(turn.item, turn.verdict)) return turn.item;
    } else if (next < items.count && turns.has_room()) {
      if (const auto ticket = items.start(next)) turns.push_back({.item = next, .ticket = ticket});
      ++next;
    } else {
      auto [ticket, verdict] = trials.wait(turns.running());
      Turn& turn = *std::ranges::find(turns, std::optional(ticket), &Turn::ticket);
      turn.ticket.reset();
      turn.verdict = std::move(verdict);
      const AfterTrial after = items.after_trial(turn.item, turn.verdict);
      turn.ticket = after.another;
      turn.may_settle = after.may_settle;
    }
  }
  return std::nullopt;
}

}  // namespace fxr
