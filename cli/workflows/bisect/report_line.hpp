#pragma once

#include <optional>

#include "harness/base/files.hpp"

namespace fxr {

/// `report` with `conclusion` as the line under its Versions heading, in place of an earlier one.
/// Nothing if it has no such heading.
std::optional<std::string> with_conclusion(std::string_view report, const std::string& conclusion);

/// Does that to the report that `minify` wrote about `input`, and returns its path. With no such
/// report it returns nothing, and warns if there is one that it may not change.
std::optional<fs::path> add_to_report(const fs::path& input, const std::string& conclusion);

}  // namespace fxr
