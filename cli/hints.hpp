#pragma once

#include <CLI/CLI.hpp>

namespace fxr {

/// What the user may have meant by `words`, which `app` has refused. Empty if nothing comes to
/// mind.
std::string hint_for(const CLI::App& app, const std::vector<std::string>& words);

/// The flags that a command's help lists, each with its dashes.
std::vector<std::string> flags_of(const CLI::App& command);

}  // namespace fxr
