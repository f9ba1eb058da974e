#pragma once

#include "harness/trial/occurrences.hpp"

namespace fxr {

/// A line for each of the costliest, and one that counts the rest.
std::string listed(const std::vector<Occurrence>& occurrences, std::size_t most);
/// The `--json` form.
Json encode(const std::vector<Occurrence>& occurrences);

}  // namespace fxr
