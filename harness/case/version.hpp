#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fxr {

/// A version as PEP 440 defines it, such as `2.9.0rc1.dev3+cu128`.
struct Version {
  enum class Stage : std::uint8_t { Alpha, Beta, Candidate, Final };

  std::int64_t epoch = 0;
  std::vector<std::int64_t> release{};
  Stage stage = Stage::Final;
  std::int64_t stage_number = 0;
  std::optional<std::int64_t> post{};
  std::optional<std::int64_t> dev{};
  std::string build{};  ///< what follows `+`

  /// Takes every spelling that PEP 440 does.
  static std::optional<Version> parse(std::string_view text);
  [[nodiscard]] bool is_prerelease() const { return stage != Stage::Final || dev; }
};

/// The order of PEP 440, but builds of one version, such as `+cpu` and `+cu128`, are equivalent.
std::weak_ordering compare_versions(const Version& a, const Version& b);

}  // namespace fxr
