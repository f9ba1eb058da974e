#include "harness/case/versions.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

bool meets(const std::string& release, std::string_view clause) {
  const auto start = std::min(clause.find_first_not_of("<>=!"), clause.size());
  const auto relation = clause.substr(0, start);
  auto bound = trim(clause.substr(start));
  if (bound.ends_with(".*")) bound.remove_suffix(2);
  const auto actual = split(release, '.');
  std::int64_t order = 0;
  std::size_t position = 0;
  for (const auto part : split(bound, '.')) {
    const auto wanted = to_integer(part);
    if (!wanted || *wanted < 0 || !one_of(relation, {"", "==", "!=", "<", "<=", ">", ">="})) {
      throw Malformed(fmt::format(R"("{}" is not a version range such as ">=2.5,<2.9")", clause));
    }
    if (order == 0)
      order = (position < actual.size() ? to_integer(actual[position]).value_or(0) : 0) - *wanted;
    ++position;
  }
  if (order == 0) return one_of(relation, {"", "==", "<=", ">="});
  return relation == "!=" || relation.starts_with(order < 0 ? '<' : '>');
}

}  // namespace

std::string release_of(std::string_view version) {
  return std::string(version.substr(0, version.find_first_not_of("0123456789.", 0)))
      .substr(0, version.find(".dev"));
}

bool in_range(std::string_view version, std::string_view range) {
  if (one_of(trim(range), {"", "*"})) return true;
  bool all = true;
  for (const auto clause : split(range, ',')) all &= meets(release_of(version), trim(clause));
  return all;
}

}  // namespace fxr
