#pragma once

#include "harness/base/json.hpp"

/// Pictures for the HTML report, styled by its sheet.
namespace fxr {

/// Draws what sketch() gives, from top to bottom.
std::string graph_svg(const Json& boxes);
/// Draws a finding's timeline: a band for each generation, and the tensor's life across them.
std::string timeline_svg(const Json& moments);

}  // namespace fxr
