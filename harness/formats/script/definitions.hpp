#pragma once

#include <map>
#include <string>

#include "harness/formats/script/syntax.hpp"

namespace fxr {

/// The constants that a script names outside its graph, as in `device = "cuda"` or `n = 4 * 8`.
class Definitions {
 public:
  /// Parses a logical line, with each defined name replaced by its constant, and notes what the
  /// line defines in turn. Throws Malformed.
  std::vector<Statement> read(std::string_view line);
  /// `expr` with each defined name replaced by its constant.
  Expr resolved(Expr expr);
  /// The constant that `name` stands for, or null.
  [[nodiscard]] const Expr* find(const std::string& name) const;

 private:
  void define(const Expr& target, const Expr& value);

  std::map<std::string, Expr> constants_;
  std::size_t copied_ = 0;
};

/// The most items that the uses of a script's variables may copy in all. Without a bound, lists of
/// lists would let a short script grow exponentially.
inline constexpr std::size_t kMaxCopiedItems = 1000000;
/// Adds `items` to `copied`, and throws Malformed once that is over the limit.
void count_copies(std::size_t& copied, std::size_t items);

}  // namespace fxr
