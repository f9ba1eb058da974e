#include "cli/workflows/bisect/conclusion.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string fix_sentence(const Bisection& bisection, const History& history) {
  const Ladder& ladder = bisection.ladder;
  const auto& last_bad = ladder[history.newest_bad].version;
  if (!history.fixed)
    return fmt::format("Still fails in {}, the newest version to give an answer.", last_bad);
  const auto& good = ladder[history.fixed->after].version;
  if (bisection.flaky) return fmt::format("Not seen in {}; last seen in {}.", good, last_bad);
  return history.fixed->exact
             ? fmt::format("Already fixed in {}; the last release to fail is {}.", good, last_bad)
             : fmt::format("Already fixed in {}; the fix came at some point after {}.", good,
                           last_bad);
}

std::string break_sentence(const Bisection& bisection, const History& history) {
  const Ladder& ladder = bisection.ladder;
  if (!history.broke)
    return fmt::format("Broken in {} or earlier.", ladder[history.oldest_bad].version);
  const auto& good = ladder[history.broke->before].version;
  const auto& bad = ladder[history.broke->after].version;
  if (bisection.flaky) return fmt::format("First seen in {}; not seen in {}.", bad, good);
  return history.broke->exact
             ? fmt::format("First broken in {}; {} passes.", bad, good)
             : fmt::format("First broken after {}, and no later than {}.", good, bad);
}

std::string_view reason_to_skip(Mark mark) {
  switch (mark) {
    case Mark::Different: return "fails in another way";
    case Mark::Invalid: return "fails uncompiled too";
    case Mark::Unsupported: return "cannot run it";
    default: return "";
  }
}

}  // namespace

std::string describe_rung(const Rung& rung) {
  const Verdict& verdict = rung.verdict;
  if (rung.mark == Mark::Good)
    return verdict.unknown_config.empty()
               ? "passes"
               : "passes, but does not have " + join(verdict.unknown_config, ", ");
  auto detail = rung.mark == Mark::Unsupported ? verdict.message : verdict.signature;
  if (verdict.exception == "SystemExit" && !trim(verdict.log).empty())
    detail = "it exits after " + shorten(last_lines(trim(verdict.log), 1), 200);
  const auto kind =
      rung.mark == Mark::Bad ? "fails" : fmt::format("skipped, {}", reason_to_skip(rung.mark));
  return fmt::format("{}: {}", kind, first_line(detail));
}

std::string conclusion_of(const Bisection& bisection) {
  if (!bisection.start)
    return "No given interpreter shows the failure, so there is nothing to bisect. Pass --python "
           "with one that does.";
  const Ladder& ladder = bisection.ladder;
  const History history = history_of(ladder, *bisection.start);
  std::vector<std::string> sentences{fix_sentence(bisection, history),
                                     break_sentence(bisection, history)};
  std::vector<std::string> spells;
  std::vector<std::string> skipped;
  for (std::size_t at = 0; at < ladder.size(); ++at) {
    const Rung& rung = ladder[at];
    if (rung.mark == Mark::Good && at > history.oldest_bad && at < history.newest_bad)
      spells.push_back(rung.version);
    if (!reason_to_skip(rung.mark).empty())
      skipped.push_back(fmt::format("{} ({})", rung.version, reason_to_skip(rung.mark)));
  }
  if (!spells.empty())
    sentences.push_back(
        fmt::format("It passes in {}, between versions that fail.", join(spells, ", ")));
  if (!skipped.empty()) sentences.push_back(fmt::format("Skipped: {}.", join(skipped, ", ")));
  if (bisection.flaky)
    sentences.emplace_back("The failure does not show on every run, so a pass proves little.");
  return join(sentences, " ");
}

std::string render_text(const Bisection& bisection) {
  std::vector<std::pair<std::string, std::string>> rows{{"torch", "outcome"}};
  std::size_t width = rows[0].first.size();
  for (const auto& rung : bisection.ladder) {
    if (rung.mark == Mark::Untried) continue;
    rows.emplace_back(rung.version, describe_rung(rung));
    width = std::max(width, rung.version.size());
  }
  std::string out;
  for (const auto& [version, outcome] : rows)
    out += fmt::format("{:{}}  {}\n", version, width, outcome);
  return out + "\n" + conclusion_of(bisection);
}

Json encode(const Bisection& bisection) {
  const Ladder& ladder = bisection.ladder;
  const History history = bisection.start ? history_of(ladder, *bisection.start) : History{};
  const auto range = [&](const std::optional<Boundary>& boundary) {
    if (!boundary) return Json();
    return Json{{"after", ladder[boundary->before].version},
                {"by", ladder[boundary->after].version}};
  };
  const auto release = [&](const std::optional<Boundary>& boundary) {
    return boundary && boundary->exact && !bisection.flaky ? Json(ladder[boundary->after].version)
                                                           : Json();
  };
  Json versions = Json::array();
  for (const auto& rung : ladder) {
    if (rung.mark == Mark::Untried) continue;
    versions.push_back({{"torch", rung.version},
                        {"python", rung.python},
                        {"status", to_string(rung.mark)},
                        {"outcome", to_string(rung.verdict.outcome)},
                        {"signature", rung.verdict.signature},
                        {"message", rung.verdict.message}});
  }
  return {
      {"signature", bisection.start ? Json(ladder[*bisection.start].verdict.signature) : Json()},
      {"first_bad", release(history.broke)},
      {"first_fixed", release(history.fixed)},
      {"broke", range(history.broke)},
      {"fixed", range(history.fixed)},
      {"flaky", bisection.flaky},
      {"conclusion", conclusion_of(bisection)},
      {"versions", versions}};
}

}  // namespace fxr
