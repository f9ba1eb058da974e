#pragma once

#include "harness/graph/recording.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/verdict/runner.hpp"

namespace fxr {

struct Recorded {
  Recording recording;
  Verdict verdict;  ///< of the eager run
};

/// Tries graphs. `save_to` is a bundle, which gets the ATen graphs that a trial lowers to.
class GraphRunner : public Runner<Runnable> {
 public:
  /// Without `values`, only small tensors are saved; the others have just their shapes.
  virtual Recorded record(const Runnable& runnable, bool values) = 0;
};

}  // namespace fxr
