#pragma once

#include "harness/process/process.hpp"

namespace fxr {

struct ToolOutput {
  Exit exit;
  std::string out;
  std::string err;

  /// The last lines of its standard error, or else how it ended.
  [[nodiscard]] std::string complaint() const;
};

/// Runs a command such as pip to its end, with `input` as its standard input.
ToolOutput run_tool(Launch launch, Workspace& workspace, std::string_view input = "");

}  // namespace fxr
