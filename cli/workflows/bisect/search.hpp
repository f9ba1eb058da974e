#pragma once

#include <functional>
#include <optional>

#include "harness/verdict/verdict.hpp"

/// The search through versions. It knows nothing of how one is installed or tried.
namespace fxr {

/// Only Good and Bad say anything about the failure that is looked for.
enum class Mark : std::uint8_t { Untried, Good, Bad, Different, Invalid, Unsupported };

std::string_view to_string(Mark mark);

/// One version of torch.
struct Rung {
  std::string version;
  std::string python{};  ///< empty until it is installed
  bool listed = false;   ///< the package index has it
  bool allowed = true;   ///< the search may try it
  Mark mark = Mark::Untried;
  Verdict verdict{};
};

/// Oldest first.
using Ladder = std::vector<Rung>;

/// Two places on a ladder, one good and one bad, with neither kind between them.
struct Boundary {
  std::size_t before = 0;
  std::size_t after = 0;
  bool exact = false;  ///< they are neighbours in the package index
};

struct History {
  std::optional<Boundary> broke{};
  std::optional<Boundary> fixed{};
  std::size_t oldest_bad = 0;
  std::size_t newest_bad = 0;
};

/// What the marks show. `start` is a bad rung: `broke` is where its spell of failing began, and
/// `fixed` is where the last spell ended.
History history_of(const Ladder& ladder, std::size_t start);

/// Has `mark` try rungs until no other could narrow the history: first the newest, then towards
/// the fix, then the oldest, then towards the break.
void search_ladder(Ladder& ladder, std::size_t start, const std::function<void(Rung&)>& mark);

/// The most rungs that search_ladder() tries, if each turns out good or bad.
std::size_t most_tries(const Ladder& ladder, std::size_t start);

}  // namespace fxr
