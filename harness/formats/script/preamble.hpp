#pragma once

#include "harness/formats/script/outline.hpp"
#include "harness/graph/promises.hpp"

namespace fxr {

/// What a script's top-level statements say.
struct Preamble {
  Entry entry;         ///< all but the graph
  std::string format;  ///< empty if no statement tells
  fs::path save_dir;
  fs::path exported_program;  ///< of an AOTInductor launcher
  bool no_grad = false;
  Promises promises;
  Variables constants;  ///< of a repro.py
};

/// Picks out the statements that it knows. The rest are not run; suspicious ones get a warning.
Preamble read_preamble(const Outline& outline, Reading& reading);

}  // namespace fxr
