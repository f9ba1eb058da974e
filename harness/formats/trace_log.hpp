#pragma once

#include "harness/formats/loaded.hpp"

namespace fxr {

bool is_trace_log(std::string_view text);

/// Adds an entry for each `fx_graph_runnable` record of a TORCH_TRACE log.
void read_trace_log(std::string_view text, const std::string& file, const ReadOptions& options,
                    Loaded& loaded);

}  // namespace fxr
