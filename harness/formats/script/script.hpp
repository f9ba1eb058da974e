#pragma once

#include "harness/formats/loaded.hpp"

namespace fxr {

/// The version of repro.py that is written, and the newest that is read.
/// Format 2 is the plain form. The full form is still written as format 1.
inline constexpr int kReproVersion = 2;
inline constexpr std::string_view kReproMarker = "# fxreduce repro, format ";

struct ScriptText {
  std::string file;
  fs::path folder;  ///< where its data lies
  std::string_view text;
  std::size_t first_line = 1;
  std::string_view readable{};  ///< the annotated form of the same graph, if there is one
  bool compiles = false;  ///< it has no mark of a dump, and calls the compiler as a program would
};

/// Reads any script that holds a graph: PyTorch's dumps and launchers, the annotated form, and
/// repro.py. Executes nothing. Adds an entry to `loaded` for each script in these texts, and
/// returns the name of the first one's format. A bad script is an error only if no other can be
/// read.
std::string read_scripts(const std::vector<ScriptText>& texts, const ReadOptions& options,
                         Loaded& loaded);

}  // namespace fxr
