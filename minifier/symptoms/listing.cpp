#include "minifier/symptoms/listing.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

std::string line_for(const Occurrence& one) {
  const Symptom& symptom = *find_symptom(one.symptom);
  const Frame place = one.place();
  const Frame& last = one.stack.back();
  const auto what =
      symptom.telling_count > 1 ? plural(one.count, symptom.noun) : std::string(symptom.noun);
  const auto inside =
      last == place ? ""
                    : fmt::format(" in {}:{}", fs::path(last.file).filename().native(), last.line);
  return fmt::format("{:7.1f} s  {} at {}:{}: {}\n{:11}{}{}{}{}", one.seconds, what,
                     fs::path(place.file).filename().native(), place.line, shorten(place.code, 70),
                     "", shorten(first_line(one.message), 100), inside,
                     one.falls_back ? "; the function runs uncompiled" : "",
                     one.is_open ? "; this may be noise" : "");
}

}  // namespace

std::string listed(const std::vector<Occurrence>& occurrences, std::size_t most) {
  std::vector<std::string> rows;
  for (const Occurrence& one : std::span(occurrences).first(std::min(most, occurrences.size())))
    rows.push_back(line_for(one));
  if (occurrences.size() > most)
    rows.push_back(fmt::format("  and {} more, which --json lists", occurrences.size() - most));
  return printable(join(rows, "\n"));
}

Json encode(const std::vector<Occurrence>& occurrences) {
  Json all = Json::array();
  for (const Occurrence& one : occurrences) {
    const auto named = [](const Frame& at) {
      return fmt::format("{}:{}: {}", at.file, at.line, at.code);
    };
    all.push_back({{"symptom", one.symptom},
                   {"users_line", named(one.place())},
                   {"innermost_line", named(one.stack.back())},
                   {"reason", first_line(one.message)},
                   {"count", one.count},
                   {"seconds", one.seconds},
                   {"runs_uncompiled", one.falls_back}});
  }
  return all;
}

}  // namespace fxr
