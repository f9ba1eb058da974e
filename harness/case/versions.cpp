#include "harness/case/versions.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/version.hpp"

namespace fxr {
namespace {

/// Whether the two agree in the first `parts` numbers of their releases.
bool in_series(const Version& version, const Version& series, std::size_t parts) {
  auto ours = version.release;
  auto theirs = series.release;
  ours.resize(parts);
  theirs.resize(parts);
  return version.epoch == series.epoch && ours == theirs;
}

/// `<V` leaves out the pre-releases of V, and `>V` its post-releases.
bool lies_beyond(const Version& version, Version bound, bool above) {
  if (!above && !bound.is_prerelease()) bound.dev = 0;
  Version compared = version;
  if (above && !bound.post && !bound.dev && compared.post) compared.post = compared.dev = {};
  const auto order = compare_versions(compared, bound);
  return above ? std::is_gt(order) : std::is_lt(order);
}

bool meets(std::string_view text, const Version& version, std::string_view clause) {
  const auto start = std::min(clause.find_first_not_of("<>=!~"), clause.size());
  const auto relation = start == 0 ? "==" : clause.substr(0, start);
  auto written = trim(clause.substr(start));
  if (relation == "===") return lower(text) == lower(written);
  const bool wild = written.ends_with(".*");
  if (wild) written.remove_suffix(2);
  const auto bound = Version::parse(written);
  const bool equality = one_of(relation, {"==", "!="});
  const bool bare = bound && !bound->is_prerelease() && !bound->post && bound->build.empty();
  if (!bound || !one_of(relation, {"==", "!=", "<", "<=", ">", ">=", "~="}) || (wild && !bare) ||
      (!equality && !bound->build.empty()) ||
      (relation == "~=" && (wild || bound->release.size() < 2))) {
    throw Malformed(fmt::format(R"("{}" is not a version range such as ">=2.5,<2.9")", clause));
  }
  const auto parts = bound->release.size();
  const auto order = compare_versions(version, *bound);
  const bool same = wild || (bare && parts <= 2)
                        ? in_series(version, *bound, parts)
                        : std::is_eq(order) && one_of(bound->build, {"", version.build});
  if (equality) return same == (relation == "==");
  if (relation == "~=") return std::is_gteq(order) && in_series(version, *bound, parts - 1);
  if (relation == ">=") return std::is_gteq(order);
  if (relation == "<=") return same || std::is_lteq(order);
  return !same && lies_beyond(version, *bound, relation == ">");
}

}  // namespace

std::string release_of(std::string_view version) {
  if (Version::parse(version)) return std::string(version.substr(0, version.find('+')));
  // A vendor's build may be named in any way after its numbers.
  version = version.substr(0, version.find_first_not_of("0123456789."));
  return std::string(version.substr(0, version.find_last_not_of('.') + 1));
}

bool in_range(std::string_view version, std::string_view range) {
  if (one_of(trim(range), {"", "*"})) return true;
  const Version parsed =
      Version::parse(version).value_or(Version::parse(release_of(version)).value_or(Version{}));
  bool all = true;
  for (const auto clause : split(range, ',')) all &= meets(version, parsed, trim(clause));
  return all;
}

}  // namespace fxr
