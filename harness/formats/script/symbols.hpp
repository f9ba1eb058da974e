#pragma once

#include <deque>
#include <map>
#include <string>

#include "harness/formats/script/syntax.hpp"

namespace fxr {

/// Evaluates size expressions such as `32*s0 + Max(1, s1)`, whose symbols a dump may not define.
class Symbols {
 public:
  void bind(const std::string& name, std::int64_t value) { values_[name] = value; }
  /// Notes a value whose symbol was not named. The next unbound symbol takes it.
  void offer(std::int64_t value) { offered_.push_back(value); }

  /// Throws Malformed for anything but arithmetic on numbers and symbols.
  std::int64_t evaluate(const Expr& expr);
  /// Evaluates a list or tuple, and notes in `dynamic` which entries are symbolic.
  Sizes evaluate_all(const Expr& expr, Sizes* dynamic = nullptr);

  /// `name = value` for each symbol that had to be made up.
  [[nodiscard]] const std::vector<std::string>& invented() const { return invented_; }

 private:
  long double compute(const Expr& expr);
  std::int64_t value_of(const std::string& name);

  std::map<std::string, std::int64_t> values_;
  std::deque<std::int64_t> offered_;
  std::vector<std::string> invented_;
  std::size_t lookups_ = 0;
};

/// `s0`, `s77`, `u3`.
bool is_symbol(std::string_view name);

}  // namespace fxr
