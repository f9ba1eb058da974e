#pragma once

#include "harness/formats/loaded.hpp"

namespace fxr {

/// Reads the graphs in a file, a folder, or standard input (`-`), whatever their format. Executes
/// nothing. The result has at least one entry, and each is valid. Throws InputError.
Loaded read_input(const std::string& path, const ReadOptions& options);

/// Keeps only the graph at `number`, from 1, as --graph asks. With 0 it keeps all.
void keep_only_graph(std::size_t number, const std::string& path, Loaded& loaded);

}  // namespace fxr
