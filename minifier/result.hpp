#pragma once

#include "harness/base/json.hpp"
#include "minifier/oracle.hpp"

namespace fxr {

/// All that `minify` has found out so far.
struct Result {
  std::string input;
  Verdict first;  ///< how the input failed, before any guard pages
  Program program{};
  Verdict verdict{};
  std::size_t ops_before = 0;
  std::size_t trials = 0;
  double seconds = 0;
  bool reduced = false;  ///< a failure was found, and a repro written
  bool verified = false;
  std::optional<double> seconds_to_verified{};  ///< until a repro with this few ops was verified
  bool complete = false;        ///< false while the search runs, or if it was cut short
  std::string stage{};          ///< eager, Dynamo, AOTAutograd, Inductor...
  std::string inductor_part{};  ///< the pass or lowering at fault, if it was found
  std::vector<std::string> variants{};
  std::vector<std::string> notes{};
  std::optional<Rate> rate{};
  std::vector<std::pair<std::string, Verdict>> other_failures{};  ///< by their folder
  Json facts{};
};

/// The `--json` form.
Json encode(const Result& result);

}  // namespace fxr
