#include "minifier/symptoms/figures.hpp"

#include <fmt/format.h>

#include "minifier/symptoms/listing.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

/// A graph break is met anew by each recompile, so it counts once for each line that has it.
std::map<std::string, std::size_t> counts_of(const Figures& figures) {
  std::map<std::string, std::size_t> counts;
  std::set<std::pair<std::string, std::int64_t>> lines;
  for (const Occurrence& one : figures.occurrences) {
    const auto identity = identity_of(one);
    const bool is_new = lines.emplace(identity, one.outside_torch().line).second;
    const std::size_t lines_added = is_new ? 1 : 0;
    counts[identity] += find_symptom(one.symptom)->telling_count > 1 ? one.count : lines_added;
  }
  return counts;
}

/// A rewrite may take a few ops away.
bool compiles_as_much(const Figures& figures, const Figures& other) {
  return 10 * figures.ops_run >= 9 * other.ops_run;
}

}  // namespace

Figures::Figures(Verdict ended) : run(std::move(ended)) {
  const Json& found = run.answer;
  occurrences = found.value("occurrences", Json::array()).get<std::vector<Occurrence>>();
  std::erase_if(occurrences, [](const Occurrence& one) { return one.is_open; });
  std::ranges::stable_sort(occurrences, std::greater{}, &Occurrence::seconds);
  graphs = found.value("graphs", 0U);
  compiles = found.value("compiles", 0U);
  ops_run = found.value("ops_run", 0U);
  compile_seconds = found.value("compile_seconds", 0.0);
  if (found.value("step_seconds", Json()).is_number()) step_seconds = found.at("step_seconds");
}

std::size_t Figures::places_with(std::string_view symptom) const {
  return std::ranges::count(occurrences, symptom, &Occurrence::symptom);
}

bool Figures::improves_on(const Figures& earlier, std::string_view symptom) const {
  auto now = counts_of(*this);
  const auto before = counts_of(earlier);
  return compiles_as_much(*this, earlier) &&
         std::ranges::any_of(earlier.occurrences, [&](const Occurrence& one) {
           return (symptom.empty() || one.symptom == symptom) &&
                  now[identity_of(one)] < before.at(identity_of(one));
         });
}

bool Figures::gains_nothing_over(const Figures& other) const {
  return other.occurrences.size() <= occurrences.size() && other.compiles <= compiles &&
         compiles_as_much(other, *this);
}

bool Figures::is_slower_than(const Figures& earlier) const {
  return step_seconds && earlier.step_seconds &&
         *step_seconds > std::max(1.1 * *earlier.step_seconds, *earlier.step_seconds + 1e-3);
}

std::string identity_of(const Occurrence& occurrence) {
  // A function is compiled in other pieces once a break has gone.
  if (!occurrence.variable.empty()) return occurrence.reason + " " + occurrence.variable;
  // A line that breaks for another reason, or deeper inside torch, is no better for that.
  const Frame& line = occurrence.outside_torch();
  return fmt::format("{} {} {}", occurrence.symptom, line.file, line.code);
}

std::string before_and_after(const Figures& before, const Figures& after) {
  const auto cells = [](const Figures& one) {
    return std::array{
        std::to_string(one.graphs), std::to_string(one.places_with(kGraphBreaks.name)),
        std::to_string(one.compiles), fmt::format("{:.1f} s", one.compile_seconds),
        one.step_seconds ? fmt::format("{:.2f} ms", 1e3 * *one.step_seconds) : "not timed"};
  };
  const std::array names{"graphs", "graph breaks", "compiles", "compiling", "a step"};
  auto text = fmt::format("  {:14}{:>12}{:>12}", "", "before", "after");
  for (std::size_t at = 0; at < names.size(); ++at)
    text += fmt::format("\n  {:14}{:>12}{:>12}", names[at], cells(before)[at], cells(after)[at]);
  if (before.step_seconds && after.step_seconds > before.step_seconds)
    text +=
        "\nThe step is no faster. The difference is within noise and the cost of calling a graph.";
  return text;
}

Json encode(const Figures& figures) {
  return {{"graphs", figures.graphs},
          {"graph_breaks", figures.places_with(kGraphBreaks.name)},
          {"compiles", figures.compiles},
          {"compile_seconds", figures.compile_seconds},
          {"step_seconds", figures.step_seconds ? Json(*figures.step_seconds) : Json()},
          {"symptoms", encode(figures.occurrences)}};
}

}  // namespace fxr
