#pragma once

#include <optional>

#include "harness/base/repro.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// What a repro.py has to know about the failure that it shows.
struct ReproNotes {
  std::string summary{};
  std::string signal{};
  std::string message{};
  std::optional<FairTest> fair_test{};  ///< without one, a wrong result has no plain repro
  double time_limit = 0;                ///< for a hang: the script fails if it takes longer
  std::int64_t memory_limit = 0;        ///< for a blow-up: the script fails if it needs more
};

/// The script that an expert would write: `torch.compile`, and `torch.testing.assert_close` for a
/// wrong result. Nothing if the graph needs more than that. It may have lost the failure.
std::optional<Repro> plain_repro(const Runnable& runnable, const ReproNotes& notes,
                                 TensorStore& store);

/// The full form, which does exactly as a trial does. Inputs that are too large go in files.
Repro graph_repro(const Runnable& runnable, const ReproNotes& notes, TensorStore& store);

/// The graph's functions, as they stand in a repro.py. At `Level::Torch`, Dynamo is to trace them.
std::string graph_source(const Graph& graph, Level level = Level::Aten);

}  // namespace fxr
