#pragma once

#include <deque>
#include <map>
#include <string>

#include "harness/formats/script/syntax.hpp"
#include "harness/graph/graph.hpp"

namespace fxr {

/// Evaluates size expressions such as `32*s0 + Max(1, s1)`, whose symbols a dump may not define.
class Symbols {
 public:
  void bind(const std::string& name, std::int64_t value) { values_[name] = value; }
  /// Notes a value whose symbol was not named. The next unbound symbol takes it, unless
  /// that one stands for a size that depends on data.
  void offer(std::int64_t value) { offered_.push_back(value); }

  /// Throws Malformed for anything but arithmetic on numbers and symbols.
  std::int64_t evaluate(const Expr& expr);
  /// As `evaluate`, but a comparison gives a Bool, and arithmetic on floats a Float.
  Arg scalar(const Expr& expr);
  /// Evaluates a list or tuple, and notes in `dynamic` which entries are symbolic.
  Sizes evaluate_all(const Expr& expr, Sizes* dynamic = nullptr);

  /// The symbols that had to be made up.
  [[nodiscard]] const Guess& invented() const { return invented_; }
  /// Where an input's sizes or value rest on such symbols, lets it follow another guess at them.
  /// `layout` holds a scalar's expression, or a tensor's sizes, strides and offset, or null.
  void follow_guesses(Input& input, const std::vector<const Expr*>& layout) const;

 private:
  long double compute(const Expr& expr);
  std::int64_t value_of(const std::string& name);

  std::map<std::string, std::int64_t> values_;
  std::deque<std::int64_t> offered_;
  Guess invented_;
  std::size_t lookups_ = 0;
};

/// What stands in for an unknown size: not 0 or 1, which torch specialises, and divisible by the
/// usual factors.
inline constexpr std::int64_t kInventedSize = 8;

/// `s0`, `s77`, `u3`, and for floats `zf0`, `zuf0`.
bool is_symbol(std::string_view name);

}  // namespace fxr
