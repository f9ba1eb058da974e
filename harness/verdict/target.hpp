#pragma once

#include <functional>
#include <string>

#include "harness/verdict/verdict.hpp"

namespace fxr {

/// The user's say in which failures count: --match and --check-str.
class Filter {
 public:
  Filter() = default;
  /// Throws InputError for a bad regular expression.
  Filter(const std::string& regex, std::string text);

  [[nodiscard]] bool accepts(const Verdict& verdict) const;
  [[nodiscard]] bool is_empty() const { return !matches_ && text_.empty(); }

 private:
  std::function<bool(const std::string&)> matches_;
  std::string text_;
};

/// The failure that is being minified.
class Target {
 public:
  /// The failure's site is left out, since that moves as a candidate shrinks.
  explicit Target(Verdict verdict, Filter filter = {});

  [[nodiscard]] bool hit_by(const Verdict& other) const;
  /// The phase after which a trial can no longer hit it, or "".
  [[nodiscard]] std::string last_phase() const;

 private:
  Verdict verdict_;
  Filter filter_;
};

}  // namespace fxr
