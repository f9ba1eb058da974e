#pragma once

#include "harness/formats/script/outline.hpp"

namespace fxr {

/// Reads the values of a graph's parameters, in order, from whichever form the script uses:
/// `load_args`, `make_inputs`, an `args` list, a call of the module, or the annotations of
/// `forward`. `used` names the parameters that the graph reads. `annotations` are those of the
/// readable twin, and name the symbols; `save_dir` is the recorded path of the content store.
std::vector<Input> read_arguments(const Outline& outline, std::size_t forward, const NameSet& used,
                                  const std::vector<Parameter>& annotations,
                                  const fs::path& save_dir, Reading& reading);

}  // namespace fxr
