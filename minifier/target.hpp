#pragma once

#include <functional>
#include <string>

#include "harness/trial/verdict.hpp"

namespace fxr {

/// The user's say in which failures count: --match and --check-str.
class Filter {
 public:
  Filter() = default;
  /// Throws InputError for a bad regular expression.
  Filter(const std::string& regex, std::string text);

  [[nodiscard]] bool accepts(const Verdict& verdict) const;

 private:
  std::function<bool(const std::string&)> matches_;
  std::string text_;
};

/// The failure that is being minified.
struct Target {
  Verdict verdict;
  Filter filter{};

  [[nodiscard]] bool hit_by(const Verdict& other) const {
    return other.outcome == verdict.outcome && other.signature == verdict.signature &&
           filter.accepts(other);
  }
  /// A wild address gives SIGSEGV or SIGBUS by what happens to lie there. If that is all that sets
  /// `other` apart, this gives it the target's signal.
  [[nodiscard]] Verdict aligned(Verdict other) const;
  /// The phase after which a trial can no longer hit it, or "".
  [[nodiscard]] std::string last_phase() const;
};

}  // namespace fxr
