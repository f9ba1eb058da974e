#include "harness/base/json.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr int kMaxJsonDepth = 200;

/// Code that walks a document recurses, so depth is bounded before anything is built.
void check_json_depth(std::string_view text, const std::string& file) {
  int depth = 0;
  std::size_t line = 1;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\n') ++line;
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      throw InputError(file, line,
                       fmt::format("nested over the limit of {} levels", kMaxJsonDepth));
    }
  }
}

}  // namespace

Json parse_json(std::string_view text, const std::string& file) {
  check_json_depth(text, file);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const std::string_view message = error.what();
    const auto line = std::ranges::count(text.substr(0, error.byte), '\n') + 1;
    throw InputError(file, line,
                     "not valid JSON" + shorten(message.substr(message.find(':')), 200));
  } catch (const Json::exception& error) {
    throw InputError(file, "not valid JSON: " + shorten(error.what(), 200));
  }
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void require_format(const Json& value, std::string_view format, int version,
                    const std::string& file) {
  if (!value.is_object() || value.value("format", Json()) != format ||
      !value.value("version", Json()).is_number_integer()) {
    throw InputError(file, 1, fmt::format("not a file of format \"{}\"", format));
  }
  if (value.at("version") > version) {
    throw InputError(file, 1,
                     fmt::format("format version {} is newer than this fxreduce reads ({})",
                                 value.at("version").dump(), version));
  }
}

}  // namespace fxr
