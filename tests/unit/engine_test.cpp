#include <numeric>
#include <random>

#include "harness/base/hash.hpp"
#include "harness/verdict/run_in_order.hpp"
#include "minifier/engine/reduction.hpp"
#include "support.hpp"

namespace fxr {
namespace {

using Numbers = std::vector<int>;
using Property = std::function<bool(const Numbers&)>;

Verdict toy_failure() { return {.outcome = Outcome::Crash, .signature = "the bug"}; }

/// A list of numbers that fails while it has a property. Trials end in a shuffled order.
class Toy : public Subject<Numbers>, public Runner<Numbers> {
 public:
  Toy(Property fails, std::size_t width)
      : repro_fails(fails), fails_(std::move(fails)), width_(width), shuffle_(width) {
    set_hushed(true);
  }

  std::string key(const Numbers& numbers) override { return dump_json(numbers); }
  Size size(const Numbers& numbers) override { return {numbers.size(), "number"}; }
  bool is_valid(const Numbers& numbers) override { return !numbers.empty(); }
  std::vector<Pass<Numbers>> passes() override {
    return {{"removals", Stage::Shrink, Then::NextProposal, propose_removals},
            {"halving", Stage::Polish, Then::FirstProposal, propose_halving}};
  }
  Runner<Numbers>& runner() override { return *this; }
  Repro repro(const Failing<Numbers>& failing) override { return {key(failing.candidate)}; }
  Verdict run_repro(const Failing<Numbers>& failing) override {
    for (int turn = 0; takes_time && turn < 10; ++turn) {
      const Ticket before = next_;
      pause_briefly();
      trials_beside_repros += next_ - before;
    }
    return repro_fails(failing.candidate) ? toy_failure() : Verdict{};
  }

  Ticket start(const Numbers& numbers, const TrialOptions& options) override {
    REQUIRE(!numbers.empty());
    running_[next_] = fails_(numbers) ? toy_failure() : Verdict{};
    if (options.timeout > 0 && options.timeout < seconds)
      running_[next_] = {.outcome = Outcome::Timeout};
    running_[next_].seconds = options.timeout > 0 ? std::min(seconds, options.timeout) : seconds;
    return next_++;
  }
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override {
    if (takes_time) pause_briefly();
    const Ticket ticket = tickets[shuffle_() % tickets.size()];
    return {ticket, running_.extract(ticket).mapped()};
  }
  void cancel(Ticket ticket) override { running_.erase(ticket); }
  [[nodiscard]] std::size_t width() const override { return width_; }
  [[nodiscard]] bool idle() const { return running_.empty(); }

  Property repro_fails;
  double seconds = 0;
  bool takes_time = false;
  std::size_t trials_beside_repros = 0;

 private:
  static Proposals<Numbers> propose_removals(const Failing<Numbers>& best) {
    Proposals<Numbers> proposals;
    for (auto width = std::ssize(best.candidate) / 2; width > 0; width /= 2) {
      for (std::ptrdiff_t at = 0; at + width <= std::ssize(best.candidate); at += width) {
        proposals.push_back({.make = [numbers = best.candidate, at, width]() mutable {
          numbers.erase(numbers.begin() + at, numbers.begin() + at + width);
          return numbers;
        }});
      }
    }
    return proposals;
  }

  static Proposals<Numbers> propose_halving(const Failing<Numbers>& best) {
    Proposals<Numbers> proposals;
    for (std::size_t at = 0; at < best.candidate.size(); ++at) {
      Numbers halved = best.candidate;
      halved[at] /= 2;
      proposals.push_back({[halved] { return halved; }, "with " + dump_json(halved), "halving"});
    }
    return proposals;
  }

  Property fails_;
  std::size_t width_;
  std::mt19937 shuffle_;
  std::map<Ticket, Verdict> running_;
  Ticket next_ = 0;
};

Numbers up_to(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

/// Needs some numbers, and beyond that fails by a hash, so that failure is not monotone.
Property erratic(unsigned seed, int count) {
  return [=](const Numbers& numbers) {
    const auto has = [&](unsigned wanted) {
      return std::ranges::count(numbers, 1 + wanted % count) > 0;
    };
    return has(seed) && has(7 * seed + 3) &&
           (std::ssize(numbers) == count || hash64(dump_json(numbers)) % 3 != 0);
  };
}

struct ToyRun {
  ToyRun(Toy& toy, const Numbers& start, const Rules& rules) {
    Reduction<Numbers> reduction(
        toy, rules, progress, {.save = [&](const auto& best) { saved.push_back(best.candidate); }});
    reduction.start({start, toy_failure()});
    reduction.shrink();
    reduction.finish([&](const auto& found) { explained.push_back(found.candidate); });
  }

  Progress progress;
  std::vector<Numbers> explained;
  std::vector<Numbers> saved;
};

Numbers shrunk(Toy& toy, const Numbers& start, JournalFile& journal) {
  return ToyRun(toy, start, {.journal = journal, .time_limit = 9, .simplify = false}).saved.back();
}

}  // namespace

TEST_CASE("the engine's result is 1-minimal, and the same for any -j") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const int count = 5 + static_cast<int>(seed);
    const Property fails = erratic(seed, count);
    std::set<Numbers> results;
    for (const std::size_t width : {1, 2, 7}) {
      Toy toy(fails, width);
      JournalFile journal;
      results.insert(shrunk(toy, up_to(count), journal));
      CHECK(toy.idle());
    }
    REQUIRE(results.size() == 1);
    const Numbers& result = *results.begin();
    CHECK(fails(result));
    for (std::ptrdiff_t at = 0; at < std::ssize(result); ++at) {
      Numbers smaller = result;
      smaller.erase(smaller.begin() + at);
      CHECK(!fails(smaller));
    }
  }
}

TEST_CASE("the engine resumes after any prefix of its journal, and repeats no trial") {
  const Scratch scratch;
  const auto path = scratch.folder.path() / "journal.jsonl";
  for (unsigned seed = 0; seed < 3; ++seed) {
    const auto run = [&](bool resume) {
      Toy toy(erratic(seed, 16), 1);
      JournalFile journal;
      journal.open(path, "toy", resume);
      const Numbers result = shrunk(toy, up_to(16), journal);
      return std::pair(result, journal.trials());
    };
    const auto [expected, trials] = run(false);
    const auto whole = read_file(path);
    for (auto end = whole.find('\n') + 1; end <= whole.size(); end += 61) {
      CAPTURE(seed, end);
      write_file(path, whole.substr(0, end));
      const auto [result, more] = run(true);
      const std::size_t kept = std::ranges::count(whole.substr(0, end + 1), '\n') - 1;
      CHECK(result == expected);
      CHECK(kept + more == trials);
    }
  }
}

TEST_CASE("a candidate that failed only by luck is given up, and the failure is not flaky") {
  bool lucky = true;
  Toy toy(
      [&](const Numbers& numbers) {
        return std::ranges::max(numbers) >= 40 ||
               (numbers == Numbers{20} && std::exchange(lucky, false));
      },
      2);
  JournalFile journal;
  const ToyRun run(toy, {3, 80, 5, 1}, {.journal = journal, .time_limit = 9});
  CHECK(!lucky);
  CHECK(run.saved.back() == Numbers{40});
  CHECK((run.progress.verified && !run.progress.rate));
  CHECK(journal.trials() < 30);
}

TEST_CASE("a steady failure is traded for a smaller one only if that comes in most runs") {
  const auto reduced = [](int failures_in_ten) {
    std::map<Numbers, int> trials;
    const auto fails = [&](const Numbers& numbers) {
      const int most = std::ranges::max(numbers);
      return most >= 40 || (most >= 20 && trials[numbers]++ * 3 % 10 < failures_in_ten);
    };
    Toy toy(fails, 1);
    JournalFile journal;
    const ToyRun run(toy, {3, 80, 5, 1}, {.journal = journal, .time_limit = 9});
    CHECK(run.progress.verified);
    CHECK(journal.trials() < 100);
    return std::pair(run.saved.back(), run.progress.rate.has_value());
  };
  for (const int seldom : {1, 2, 4, 6}) CHECK(reduced(seldom) == std::pair(Numbers{40}, false));
  CHECK(reduced(8) == std::pair(Numbers{20}, true));
}

TEST_CASE("luck that holds for many steps misleads the search only once") {
  std::set<Numbers> seen;
  const auto is_large = [](const Numbers& numbers) { return std::ranges::max(numbers) >= 40; };
  Toy toy([&](const Numbers& numbers) { return is_large(numbers) || seen.insert(numbers).second; },
          1);
  Numbers start = up_to(15);
  start.insert(start.begin() + 8, 80);
  JournalFile journal;
  const ToyRun run(toy, start, {.journal = journal, .time_limit = 9});
  CHECK(run.saved.back() == Numbers{40});
  CHECK((run.progress.verified && !run.progress.rate));
  std::size_t wrong_turns = 0;
  for (std::size_t at = 1; at < run.saved.size(); ++at)
    wrong_turns += is_large(run.saved[at - 1]) && !is_large(run.saved[at]) ? 1 : 0;
  CHECK(wrong_turns == 1);
}

TEST_CASE("a failure that only seemed steady is reduced as flaky, and luck is still given up") {
  std::map<Numbers, int> trials;
  const auto fails = [&](const Numbers& numbers) {
    const int earlier = trials[numbers]++;
    if (std::ranges::max(numbers) >= 40) return earlier % 8 != 7;
    return numbers == Numbers{20} && earlier == 0;
  };
  Toy toy(fails, 1);
  JournalFile journal;
  const ToyRun run(toy, {3, 80, 5, 1}, {.journal = journal, .time_limit = 9});
  CHECK(std::ranges::count(run.saved, Numbers{20}) == 1);
  CHECK(run.saved.back() == Numbers{40});
  REQUIRE(run.progress.rate);
  CHECK(run.progress.rate->failures > 20);
}

TEST_CASE("a verdict holds only for time limits that would give it again") {
  const Scratch scratch;
  const auto path = scratch.folder.path() / "journal.jsonl";
  Toy toy([](const Numbers&) { return true; }, 1);
  toy.seconds = 5;
  const auto ask = [&](double limit) {
    JournalFile file;
    file.open(path, "toy", true);
    const Outcome outcome =
        Journal<Numbers>(toy, toy, file, 9).run({1}, {.timeout = limit}).outcome;
    return std::pair(outcome, file.trials());
  };
  using Answer = std::pair<Outcome, std::size_t>;
  CHECK(ask(2) == Answer(Outcome::Timeout, 1));
  CHECK(ask(1) == Answer(Outcome::Timeout, 0));
  CHECK(ask(8) == Answer(Outcome::Crash, 1));
  CHECK(ask(6) == Answer(Outcome::Crash, 0));
  CHECK(ask(3) == Answer(Outcome::Timeout, 1));
}

TEST_CASE("the steps end on the simplest candidate whose repro fails") {
  const Property large = [](const Numbers& numbers) { return std::ranges::max(numbers) >= 10; };
  Toy toy(large, 2);
  JournalFile journal;
  Rules rules{.journal = journal, .time_limit = 9};
  const Numbers start{3, 80, 5, 1};

  SECTION("polished, with what passes") {
    const ToyRun run(toy, start, rules);
    CHECK(run.saved.back() == Numbers{10});
    CHECK((run.progress.verified && run.progress.complete));
    CHECK(run.progress.before.count == 4);
    CHECK(run.progress.variants == std::vector<std::string>{"with [5]"});
    CHECK(std::ranges::all_of(run.saved, large));
    CHECK(run.explained == std::vector<Numbers>{{10}});
  }
  SECTION("while the search goes on, unless there is only one job") {
    for (const std::size_t width : {1, 2}) {
      Toy slow(large, width);
      slow.takes_time = true;
      JournalFile empty;
      const ToyRun run(slow, start, {.journal = empty, .time_limit = 9});
      CHECK((run.saved.back() == Numbers{10} && run.progress.verified));
      CHECK((slow.trials_beside_repros > 0) == (width > 1));
    }
  }
  SECTION("with no run of the repro until its last form, where early ones are put off") {
    std::vector<Numbers> run_alone;
    toy.repro_fails = [&](const Numbers& numbers) {
      return large(run_alone.emplace_back(numbers));
    };
    rules.verifies_early_after = 3600;
    CHECK(ToyRun(toy, start, rules).progress.verified);
    CHECK(run_alone == std::vector<Numbers>{{10}});
  }
  SECTION("unpolished, if polishing loses the failure in a fresh run") {
    toy.repro_fails = [](const Numbers& numbers) { return std::ranges::max(numbers) == 80; };
    const ToyRun run(toy, start, rules);
    CHECK(run.saved.back() == Numbers{80});
    CHECK(run.explained.back() == Numbers{80});
    CHECK(run.progress.verified);
  }
  SECTION("an earlier one, if shrinking does") {
    toy.repro_fails = [](const Numbers& numbers) { return numbers.size() > 1; };
    const ToyRun run(toy, start, rules);
    CHECK(run.saved.back() == Numbers{3, 80});
    CHECK(run.progress.verified);
  }
  SECTION("the smallest, and not verified, if no repro fails") {
    toy.repro_fails = [](const Numbers&) { return false; };
    const ToyRun run(toy, start, rules);
    CHECK(run.saved.back() == Numbers{10});
    CHECK(!run.progress.verified);
  }
  SECTION("the input, verified but not complete, once the budget is spent") {
    rules.budget = 0;
    const ToyRun run(toy, start, rules);
    CHECK(run.saved.back() == start);
    CHECK((run.progress.verified && !run.progress.complete));
  }
  SECTION("by the test command, if there is one") {
    Workspace workspace;
    Pool pool(workspace);
    TestCommand command("grep -q 5 repro.py", {}, pool, 2, 60);
    rules.judge = &command;
    const Verdict first = command.run({"[3,80,5,1]"});
    Progress progress;
    Reduction<Numbers> reduction(toy, rules, progress, {});
    reduction.start({start, first});
    reduction.shrink();
    reduction.finish();
    CHECK(reduction.shown().candidate == Numbers{5});
    CHECK(progress.verified);
  }
}

TEST_CASE("jobs run side by side are judged in order, and the rest are cancelled") {
  for (const std::size_t width : {1, 3, 20}) {
    Toy toy([](const Numbers& numbers) { return numbers[0] >= 4; }, width);
    std::size_t started = 0;
    std::vector<std::size_t> judged;
    const auto start = [&](std::size_t at) {
      ++started;
      return toy.start({static_cast<int>(at)}, {});
    };
    const auto settles = [&](std::size_t at, const Verdict& verdict) {
      judged.push_back(at);
      return verdict.failed();
    };
    CHECK(run_in_order(toy, {10, start, settles}) == 4);
    CHECK(judged == std::vector<std::size_t>{0, 1, 2, 3, 4});
    CHECK((width == 1 ? started == 5 : started > 5));
    CHECK(toy.idle());
  }
}

}  // namespace fxr
