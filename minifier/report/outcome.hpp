#pragma once

#include "minifier/report/result.hpp"

namespace fxr {

/// The result, for a terminal.
std::string render_outcome(const Result& result, const fs::path& folder);

}  // namespace fxr
