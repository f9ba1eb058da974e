#pragma once

#include <string>

namespace fxr {

/// Turns a text file's bytes into UTF-8 with plain newlines: undoes byte-order marks, UTF-16,
/// CRLF and no-break spaces. Throws InputError for an empty or binary file.
std::string decode_text(std::string bytes, const std::string& file);

}  // namespace fxr
