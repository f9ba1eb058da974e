#pragma once

#include <string>
#include <string_view>

#include "harness/graph/arg.hpp"

/// What a file from a stranger may ask for. The worker narrows torch-level targets further, to
/// the tensor functions that the installed torch lists.
namespace fxr {

bool allowed_target(std::string_view target);
/// Whether `name` may be used as a value: a dtype, layout, memory format or operator.
bool allowed_name(std::string_view name);
bool allowed_device(std::string_view device);

/// Whether `target` is an operator from a library that torch does not ship.
bool is_custom_op(std::string_view target);

enum class Permission : std::uint8_t {
  Allowed,
  Irrelevant,  ///< about caches, logs or the minifier: dropped without a word
  Refused,     ///< could name code or a path: dropped with a warning
};

/// Whether `key` lies in one of torch's compiler config modules.
bool is_config_key(std::string_view key);
Permission config_permission(std::string_view key, const Arg& value);
Permission env_permission(std::string_view name, std::string_view value);

}  // namespace fxr
