#pragma once

#include "harness/base/repro.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// What a repro.py has to know about the failure that it shows.
struct ReproNotes {
  std::string summary{};
  std::string signal{};
  double time_limit = 0;          ///< for a hang: the script fails if it takes longer
  std::int64_t memory_limit = 0;  ///< for a blow-up: the script fails if it needs more
};

/// A script that needs only torch, with the inputs that are too large to go inline.
Repro graph_repro(const Runnable& runnable, const ReproNotes& notes, TensorStore& store);

/// The graph's functions, as they stand in a repro.py.
std::string graph_source(const Graph& graph);

}  // namespace fxr
