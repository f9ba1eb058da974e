#pragma once

#include "harness/formats/loaded.hpp"

namespace fxr {

/// Reads a torch.export archive of torch 2.5 or later, with its weights, constants and example
/// inputs. Tensors stay where they are in the file.
Runnable read_pt2(const fs::path& path, const ReadOptions& options, Loaded& loaded);

}  // namespace fxr
