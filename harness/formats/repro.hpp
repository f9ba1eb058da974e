#pragma once

#include "harness/graph/program.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// What a repro.py has to know about the failure that it shows.
struct ReproNotes {
  std::string summary{};
  std::string signal{};
  double time_limit = 0;          ///< for a hang: the script fails if it takes longer
  std::int64_t memory_limit = 0;  ///< for a blow-up: the script fails if it needs more
};

/// Writes `folder/repro.py`, which needs only torch, and returns its text. Inputs that are too
/// large to go inline are written beside it first, so the folder is usable at every moment.
std::string write_repro(const Program& program, const ReproNotes& notes, const fs::path& folder,
                        TensorStore& store);

/// The graph's functions, as they stand in a repro.py.
std::string graph_source(const Graph& graph);

/// Whether every repro in this context starts by importing torch and torch._inductor.compile_fx.
bool imports_inductor(const Context& context);

}  // namespace fxr
