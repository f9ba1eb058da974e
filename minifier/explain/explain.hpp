#pragma once

#include "harness/trial/graph_runner.hpp"
#include "harness/verdict/target.hpp"

namespace fxr {

struct Question {
  const Runnable& runnable;
  const Verdict& verdict;
  Filter filter{};
  std::string known_stage{};
  bool vectorised = false;  ///< Inductor emits vector kernels on this machine
  double seconds = 0;       ///< for all but the stage
};

struct Explanation {
  std::string stage;
  std::string inductor_part{};  ///< the pass or lowering that PyTorch's compiler bisector names
  bool needs_vector_kernels = false;
};

/// Finds what is at fault in a graph's failure.
Explanation explain_failure(const Question& question, GraphRunner& runner);

}  // namespace fxr
