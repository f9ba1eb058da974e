#pragma once

#include <string>
#include <string_view>

/// Puts any text into a document so that it stays text.
namespace fxr {

/// For XML and HTML, in content or in a quoted attribute.
std::string escape_xml(std::string_view text);
/// Inline code, on one line. It is also safe in a table cell.
std::string markdown_code(std::string_view text);
std::string markdown_block(std::string_view text, std::string_view language = "text");

}  // namespace fxr
