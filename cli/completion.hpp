#pragma once

#include <CLI/CLI.hpp>

namespace fxr {

/// A script that completes the commands and flags of `app` in `bash`, `zsh` or `fish`.
std::string completion_script(const CLI::App& app, const std::string& shell);

}  // namespace fxr
