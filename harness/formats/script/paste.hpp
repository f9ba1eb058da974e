#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fxr {

/// Removes a terminal's colour codes, which torch puts into the graphs that it logs.
std::string without_colours(std::string text);

/// A part of a text, and the number of the line that it starts on.
struct Pasted {
  std::string text;
  std::size_t first_line = 1;
};

/// Strips what surrounds a pasted script: Markdown fences and the prose outside them, and any
/// prefix that its lines share, such as `> ` or a log header. Each fenced block with a `forward`
/// starts a part of its own. There is always one.
std::vector<Pasted> unwrap_paste(std::string text);

/// The ordinary program in a report: the fenced blocks of Python up to one that compiles or
/// exports, or else the whole text. Nothing if it compiles nothing. Line numbers do not change.
std::optional<std::string> pasted_program(const std::string& text);

}  // namespace fxr
