#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fxr {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
/// Splits at newlines. A final newline adds no empty line.
std::vector<std::string_view> lines(std::string_view text);
std::string_view first_line(std::string_view text);
std::string last_lines(std::string_view text, std::size_t count);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::string lower(std::string_view text);
/// Cuts `text` to about `limit` bytes, at a character boundary, and marks the cut.
std::string shorten(std::string_view text, std::size_t limit);
/// "1 op", "2 ops".
std::string plural(std::size_t count, std::string_view noun);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
/// `a == b`, without a call to memcmp where the first letters differ, as in most of a parser's
/// tests.
inline bool same(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || (a[0] == b[0] && a == b));
}
inline bool one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view other) { return same(word, other); });
}
inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}
/// Appends `one`, unless it is there already.
void add_once(auto& all, const auto& one) {
  if (std::ranges::count(all, one) == 0) all.push_back(one);
}
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_word(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

/// An ASCII Python identifier that is not a keyword.
bool is_identifier(std::string_view text);

/// The whole of `text` as a number, or nothing.
std::optional<std::int64_t> to_integer(std::string_view text);
std::optional<double> to_real(std::string_view text);

void append_utf8(std::string& out, std::uint32_t code_point);
/// Valid UTF-8 with no control characters but tab and newline: safe for terminals, XML and JSON.
std::string printable(std::string_view text);

/// The entry of `known` with the least edit distance to `word`.
std::string nearest(std::string_view word, const std::vector<std::string>& known);

/// One word of a POSIX shell command.
std::string shell_quote(std::string_view word);
std::string shell_join(const std::vector<std::string>& words);

}  // namespace fxr
