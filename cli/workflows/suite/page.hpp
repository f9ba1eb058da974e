#pragma once

#include <string>

/// What the pages of a suite and of a triage have in common.
namespace fxr {

/// All that comes before the content, up to and including the heading.
std::string page_head(std::string_view title);
std::string badge(const std::string& word);

}  // namespace fxr
