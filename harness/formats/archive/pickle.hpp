#pragma once

#include <string>
#include <vector>

#include "harness/formats/archive/zip.hpp"

namespace fxr {

struct SavedTensor {
  std::string key;  ///< its key in the innermost dict that holds it, or ""
  Tensor tensor;
};

/// The plain tensors in a `torch.save` archive, in the order they were saved. The pickle is read
/// as data: nothing that it names is imported or called. Throws Malformed.
std::vector<SavedTensor> read_saved_tensors(const Zip& archive);

}  // namespace fxr
