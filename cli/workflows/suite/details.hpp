#pragma once

#include "harness/base/json.hpp"
#include "harness/graph/graph.hpp"

namespace fxr {

/// A small graph as a list of `{label, from}`, inputs first, for drawing. Null for a large one.
Json sketch(const Graph& graph);

/// The start of a text file, to show; "" for an archive or a folder.
std::string excerpt(const std::string& path);

}  // namespace fxr
