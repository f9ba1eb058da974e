#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace fxr {

using Sizes = std::vector<std::int64_t>;

/// An argument of a call: a literal, a reference to a value, or a container of them.
struct Arg {
  enum class Kind : std::uint8_t {
    None,
    Bool,     ///< `integer`
    Int,      ///< `integer`
    Float,    ///< `real`
    Complex,  ///< two Float `items`
    Text,     ///< `text`
    Ref,      ///< `text` names an input or an earlier node
    Name,     ///< `text` is a constant of torch (`torch.float32`), an operator, or `Ellipsis`
    Device,   ///< `text`, as in `cuda:0`
    Body,     ///< `text` names a sub-graph
    List,
    Tuple,
    Dict,   ///< `items` alternate keys and values
    Slice,  ///< three `items`
  };

  Kind kind = Kind::None;
  std::int64_t integer = 0;
  double real = 0;
  std::string text{};
  std::vector<Arg> items{};

  static Arg boolean(bool value) { return {.kind = Kind::Bool, .integer = value ? 1 : 0}; }
  static Arg number(std::int64_t value) { return {.kind = Kind::Int, .integer = value}; }
  static Arg floating(double value) { return {.kind = Kind::Float, .real = value}; }
  static Arg named(Kind kind, std::string text) { return {.kind = kind, .text = std::move(text)}; }
  static Arg string(std::string text) { return named(Kind::Text, std::move(text)); }
  static Arg ref(std::string name) { return named(Kind::Ref, std::move(name)); }
  static Arg of(Kind kind, std::vector<Arg> items) {
    return {.kind = kind, .items = std::move(items)};
  }

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool is_sequence() const { return is(Kind::List) || is(Kind::Tuple); }
};

/// Calls `visit` on `arg` and on everything inside it. `A` is `Arg` or `const Arg`.
template <typename A, typename Visit>
void walk(A& arg, const Visit& visit) {
  for (auto& item : arg.items) walk(item, visit);
  visit(arg);
}

/// `arg` as a Python expression. Text is quoted, so it can never become code.
std::string to_python(const Arg& arg);
std::string python_string(std::string_view text);
/// `(2, 3)`, `(2,)` or `()`.
std::string python_tuple(const Sizes& values);

}  // namespace fxr
