#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/graph/arg.hpp"

/// The subset of Python that graph scripts are written in. It is parsed, never run. The parsers
/// throw Malformed.
namespace fxr {

inline constexpr int kMaxNesting = 100;

struct Expr {
  enum class Kind : std::uint8_t {
    Literal,    ///< `value`
    Name,       ///< `text`, dots included
    Attribute,  ///< `items[0].text`, where `items[0]` is not a Name
    Call,       ///< `items[0](items[1], ...)`
    Keyword,    ///< `text=items[0]`, in a call
    Subscript,  ///< `items[0][items[1]]`
    Operator,  ///< `text` is a name in Python's `operator` module; one or two `items`. `a if c else
               ///< b` is `ite` of c, a and b.
    Starred,
    Container,  ///< `value.kind` says which
  };

  Kind kind = Kind::Literal;
  std::string text{};
  Arg value{};
  std::vector<Expr> items{};
  int depth = 0;

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  /// The dotted name that a Call calls; otherwise empty.
  [[nodiscard]] std::string_view callee() const;
  /// A Call's argument at `position`, or else the one named `keyword`, or null.
  [[nodiscard]] const Expr* argument(std::size_t position, std::string_view keyword = {}) const;
  [[nodiscard]] const Expr* keyword(std::string_view name) const {
    return argument(SIZE_MAX, name);
  }
  /// As `argument`, but throws Malformed if there is none.
  [[nodiscard]] const Expr& required(std::size_t position, std::string_view keyword) const;
};

struct Statement {
  enum class Kind : std::uint8_t { Expression, Assign, Return };
  Kind kind = Kind::Expression;
  std::vector<Expr> targets{};  ///< `a += b` is read as `a = operator.iadd(a, b)`
  Expr value{};
  std::string annotation{};  ///< of `a: T` or `a: T = b`, as a Parameter's
};

struct Parameter {
  std::string name;
  std::string annotation;  ///< a quoted one without its quotes
};

/// A call of a method, taken apart: `x` and `cuda` for `x.cuda()`.
struct MethodCall {
  Expr receiver;
  std::string method;
};
/// Nothing for a call of a bare name, or for what is no call.
std::optional<MethodCall> method_call(const Expr& expr);

/// `+` for `add`; empty for a name that is not a binary operator's.
std::string_view infix_symbol(std::string_view name);

Expr parse_expression(std::string_view text);
/// The statements of one logical line. `with a, b:` gives its expressions.
std::vector<Statement> parse_statements(std::string_view text);
/// The parameters of a `def` line, without `self`.
std::vector<Parameter> parse_parameters(std::string_view text);

}  // namespace fxr
