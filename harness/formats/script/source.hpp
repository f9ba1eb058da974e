#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/base/error.hpp"

namespace fxr {

/// In the comment that older torch writes in place of an input that it cannot describe.
inline constexpr std::string_view kLeftOutInput = " was unsupported type for dumping: ";

/// One logical line of Python: several physical ones while a bracket or long string is open.
struct Line {
  std::size_t number = 0;
  std::size_t indent = 0;
  std::string_view text;
  std::string_view comment;  ///< the latest `# File:` comment above it
  bool complete = true;      ///< false if a bracket or string was never closed
};

using Lines = std::span<const Line>;

/// Splits `text` without parsing it, since dumps hold lines that are not Python. Blank lines and
/// comments, but for those that stand for an input, are dropped. The result points into `text`.
std::vector<Line> logical_lines(std::string_view text, std::size_t first_number = 1);

/// The lines indented under `all[header]`.
Lines block_under(Lines all, std::size_t header);

/// Runs `read`, and gives any Malformed that it throws the place it came from.
template <typename Read>
auto at_line(const std::string& file, const Line& line, const Read& read) {
  try {
    return read();
  } catch (const Malformed& fault) {
    throw InputError(file, line.number, fault.what());
  }
}

}  // namespace fxr
