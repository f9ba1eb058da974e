#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace fxr {

using Json = nlohmann::json;

/// Parses `text`, which may start with a byte-order mark. Throws InputError with `file` and the
/// line for bad syntax or deep nesting.
Json parse_json(std::string_view text, const std::string& file);

/// Serialises `value`; bytes that are not UTF-8 are replaced. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

/// Throws InputError unless `value` is an object of this `format`, at most at `version`.
void require_format(const Json& value, std::string_view format, int version,
                    const std::string& file);

}  // namespace fxr
