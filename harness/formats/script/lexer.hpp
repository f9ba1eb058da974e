#pragma once

#include <string_view>

#include "harness/base/text.hpp"
#include "harness/graph/arg.hpp"

namespace fxr {

struct Token {
  enum class Kind : std::uint8_t { End, Word, Literal, Symbol };
  Kind kind = Kind::End;
  std::string_view text{};
  Arg value{};  ///< of a Literal
};

/// Reads Python tokens one at a time. Throws Malformed for anything that is not one.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  [[nodiscard]] const Token& peek() const { return token_; }
  void advance();
  /// Takes a Literal.
  Arg take_value();
  /// Takes the next token if it is the word or symbol `text`.
  bool accept(std::string_view text) {
    if (!at(text)) return false;
    advance();
    return true;
  }
  void expect(std::string_view text);
  [[nodiscard]] bool at(std::string_view text) const {
    return token_.kind != Token::Kind::Literal && same(token_.text, text);
  }
  [[nodiscard]] bool done() const { return token_.kind == Token::Kind::End; }
  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  std::size_t read_number();
  std::size_t read_string();

  std::string_view rest_;
  Token token_;
};

}  // namespace fxr
