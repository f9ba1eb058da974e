#pragma once

#include <CLI/CLI.hpp>

namespace fxr {

/// Whether the setting with this key changes anything in that command. Every command accepts all.
bool has_effect(std::string_view key, std::string_view command);

/// Gives the command's help these usage lines, in place of the one that CLI11 would make up.
void set_usage(CLI::App& command, const std::vector<std::string>& forms);

}  // namespace fxr
