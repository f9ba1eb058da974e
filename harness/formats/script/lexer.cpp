#include "harness/formats/script/lexer.hpp"

#include <fmt/format.h>

#include <charconv>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Decodes the escape that starts `text`, just after its backslash, and returns its length.
std::size_t unescape(std::string_view text, std::string& out) {
  const char c = text[0];
  const std::size_t digits = c == 'x' ? 2 : (c == 'u' ? 4 : (c == 'U' ? 8 : 0));
  if (digits > 0) {
    std::uint32_t point = 0;
    const auto hex = text.substr(1, digits);
    const auto* end = std::from_chars(hex.data(), hex.data() + hex.size(), point, 16).ptr;
    if (end != hex.data() + digits || point > 0x10FFFF) throw Malformed("bad escape in a string");
    append_utf8(out, point);
    return digits + 1;
  }
  constexpr std::string_view kWritten = "ntr\\'\"";
  constexpr std::string_view kMeant = "\n\t\r\\'\"";
  if (const auto at = kWritten.find(c); at != std::string_view::npos) {
    out += kMeant[at];
  } else if (c != '\n') {
    out += {'\\', c};
  }
  return 1;
}

std::size_t symbol_length(std::string_view text) {
  const char second = text.size() > 1 ? text[1] : ' ';
  if (second != text[0] && second != '=' && second != '>') return 1;
  if (one_of(text.substr(0, 3), {"...", "//=", "**=", "<<=", ">>="})) return 3;
  const bool compound = second == '=' && contains("+-*/%&|^@<>=!", text.substr(0, 1));
  return compound || one_of(text.substr(0, 2), {"//", "**", "<<", ">>", "->"}) ? 2 : 1;
}

bool starts_gap(char c) {
  return c == ' ' || c == '\t' || c == '\n' || c == '\f' || c == '\\' || c == '#';
}

}  // namespace

Arg Lexer::take_value() {
  Arg value = std::move(token_.value);
  advance();
  return value;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) unexpected(python_string(text));
}

void Lexer::unexpected(std::string_view wanted) const {
  throw Malformed(fmt::format("expected {}, found {}", wanted,
                              done() ? "the end of the line (is the file truncated?)"
                                     : python_string(shorten(token_.text, 40))));
}

void Lexer::advance() {
  while (!rest_.empty() && starts_gap(rest_[0])) {
    rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
  }
  if (token_.kind == Token::Kind::Literal) token_.value = {};
  std::size_t length = 0;
  token_.kind = Token::Kind::Literal;
  if (rest_.empty()) {
    token_.kind = Token::Kind::End;
  } else if (is_digit(rest_[0]) || (rest_[0] == '.' && rest_.size() > 1 && is_digit(rest_[1]))) {
    length = read_number();
  } else if (rest_[0] == '"' || rest_[0] == '\'') {
    length = read_string();
  } else if (is_word(rest_[0])) {
    token_.kind = Token::Kind::Word;
    while (length < rest_.size() && is_word(rest_[length])) ++length;
  } else {
    token_.kind = Token::Kind::Symbol;
    length = symbol_length(rest_);
  }
  token_.text = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

std::size_t Lexer::read_number() {
  std::size_t length = 0;
  while (length < rest_.size()) {
    const char c = rest_[length];
    const bool exponent_sign =
        (c == '+' || c == '-') && (rest_[length - 1] == 'e' || rest_[length - 1] == 'E');
    if (!is_word(c) && c != '.' && !exponent_sign) break;
    ++length;
  }
  auto digits = replace_all(std::string(rest_.substr(0, length)), "_", "");
  const bool imaginary = digits.ends_with('j');
  if (imaginary) digits.pop_back();
  if (const auto whole = to_integer(digits); whole && !imaginary) {
    token_.value = Arg::number(*whole);
  } else if (const auto real = to_real(digits)) {
    token_.value = imaginary ? Arg::of(Arg::Kind::Complex, {Arg::floating(0), Arg::floating(*real)})
                             : Arg::floating(*real);
  } else {
    throw Malformed(python_string(shorten(digits, 40)) + " is not a number");
  }
  return length;
}

std::size_t Lexer::read_string() {
  const std::string quote(rest_.starts_with(std::string(3, rest_[0])) ? 3 : 1, rest_[0]);
  std::string text;
  for (std::size_t i = quote.size(); i < rest_.size(); ++i) {
    if (rest_.substr(i).starts_with(quote)) {
      token_.value = Arg::string(std::move(text));
      return i + quote.size();
    }
    if (rest_[i] == '\\' && i + 1 < rest_.size()) {
      i += unescape(rest_.substr(i + 1), text);
    } else {
      text += rest_[i];
    }
  }
  throw Malformed("a string is never closed (is the file truncated?)");
}

}  // namespace fxr
