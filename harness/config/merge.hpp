#pragma once

#include "harness/config/settings.hpp"
#include "harness/config/yaml.hpp"

namespace fxr {

inline constexpr int kConfigVersion = 1;

/// What the command line gave.
struct Flags {
  std::string config;
  std::string level;
  std::vector<std::pair<std::string, std::string>> values;  ///< by an Option's key
};

/// Merges the sources, weakest first: the config file, then a case's config and settings, then
/// the environment, then flags. A level counts as part of the source that names it.
Settings merge_settings(const Flags& flags, const std::string& case_config = "",
                        const std::optional<Yaml>& case_settings = std::nullopt);

}  // namespace fxr
