#include "cli/workflows/bisect/search.hpp"

#include <bit>

namespace fxr {
namespace {

Boundary boundary_between(const Ladder& ladder, std::size_t before, std::size_t after) {
  return {before, after, after == before + 1 && ladder[before].listed && ladder[after].listed};
}

std::vector<std::size_t> open_rungs(const Ladder& ladder, std::size_t begin, std::size_t end) {
  std::vector<std::size_t> open;
  for (std::size_t at = begin; at < end; ++at) {
    if (ladder[at].allowed && ladder[at].mark == Mark::Untried) open.push_back(at);
  }
  return open;
}

std::optional<std::size_t> middle_rung(const Ladder& ladder, const Boundary& boundary) {
  const auto open = open_rungs(ladder, boundary.before, boundary.after);
  return open.empty() ? std::nullopt : std::optional(open[open.size() / 2]);
}

std::optional<std::size_t> next_rung(const Ladder& ladder, std::size_t start) {
  // Even after a good version, the failure may have come back.
  std::size_t newest = ladder.size() - 1;
  while (ladder[newest].mark != Mark::Good && ladder[newest].mark != Mark::Bad) --newest;
  if (const auto above = open_rungs(ladder, newest, ladder.size()); !above.empty())
    return above.back();
  const History history = history_of(ladder, start);
  if (const auto next = history.fixed ? middle_rung(ladder, *history.fixed) : std::nullopt)
    return next;
  if (history.broke) return middle_rung(ladder, *history.broke);
  const auto below = open_rungs(ladder, 0, history.oldest_bad);
  if (below.empty()) return std::nullopt;
  // Versions too old to run a repro lie together, so after one of them it looks halfway up.
  std::size_t skipped = history.oldest_bad;
  while (skipped > 0 && ladder[skipped - 1].mark == Mark::Untried) --skipped;
  if (skipped == 0) return below.front();
  return middle_rung(ladder, {skipped, history.oldest_bad}).value_or(below.back());
}

}  // namespace

std::string_view to_string(Mark mark) {
  switch (mark) {
    case Mark::Good: return "good";
    case Mark::Bad: return "bad";
    case Mark::Different: return "different";
    case Mark::Invalid: return "invalid";
    case Mark::Unsupported: return "unsupported";
    case Mark::Untried: break;
  }
  return "untried";
}

History history_of(const Ladder& ladder, std::size_t start) {
  History history{.oldest_bad = start, .newest_bad = start};
  for (std::size_t at = start; at-- > 0;) {
    if (ladder[at].mark == Mark::Good && !history.broke)
      history.broke = boundary_between(ladder, at, history.oldest_bad);
    if (ladder[at].mark == Mark::Bad) history.oldest_bad = at;
  }
  for (std::size_t at = start + 1; at < ladder.size(); ++at) {
    if (ladder[at].mark == Mark::Good && !history.fixed)
      history.fixed = boundary_between(ladder, history.newest_bad, at);
    if (ladder[at].mark != Mark::Bad) continue;
    history.newest_bad = at;
    history.fixed.reset();
  }
  return history;
}

void search_ladder(Ladder& ladder, std::size_t start, const std::function<void(Rung&)>& mark) {
  while (const auto next = next_rung(ladder, start)) mark(ladder[*next]);
}

std::size_t most_tries(const Ladder& ladder, std::size_t start) {
  const auto tries = [](std::size_t open) -> std::size_t {
    return open == 0 ? 0 : 1 + std::bit_width(open - 1);
  };
  return tries(open_rungs(ladder, 0, start).size()) +
         tries(open_rungs(ladder, start, ladder.size()).size());
}

}  // namespace fxr
