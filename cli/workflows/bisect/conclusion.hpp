#pragma once

#include "cli/workflows/bisect/bisect.hpp"

/// Says what a bisection has shown, and no more.
namespace fxr {

/// How one version did, in a line.
std::string describe_rung(const Rung& rung);
/// The answer, as sentences on one line.
std::string conclusion_of(const Bisection& bisection);

/// A table of the versions that were tried, and the answer.
std::string render_text(const Bisection& bisection);
Json encode(const Bisection& bisection);

}  // namespace fxr
