#pragma once

#include <optional>
#include <string>

namespace fxr {

/// Strips what surrounds a pasted script: Markdown fences and the prose outside them, and any
/// prefix that its lines share, such as `> ` or a log header. Line numbers do not change.
std::string unwrap_paste(std::string text);

/// The ordinary program in a report: the fenced blocks of Python up to one that compiles or
/// exports, or else the whole text. Nothing if it compiles nothing. Line numbers do not change.
std::optional<std::string> pasted_program(const std::string& text);

}  // namespace fxr
