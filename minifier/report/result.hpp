#pragma once

#include "harness/base/json.hpp"
#include "harness/case/write.hpp"
#include "minifier/engine/rules.hpp"

namespace fxr {

/// All that `minify` has found out so far, in terms that fit every subject.
struct Result {
  std::string subject = "graph";
  Standing standing{};
  bool reduced = false;  ///< a failure was found, and a repro written
  std::size_t lines = 0;
  std::size_t trials = 0;
  double seconds = 0;
  std::string stage{};                 ///< eager, Dynamo, AOTAutograd, Inductor...
  std::string inductor_part{};         ///< the pass or lowering at fault, if it was found
  std::optional<std::int64_t> step{};  ///< at which the program first went wrong, from 0
  std::string stale_reads{};           ///< what `check` says about the program
  std::vector<std::string> notes{};
  std::vector<std::pair<std::string, Verdict>> other_failures{};  ///< by their folder
  Json facts = Json::object();

  // The subject gives these.
  std::string findings{};      ///< shown in place of the verdict, where that says too little
  std::string confirmation{};  ///< how the repro was verified, unless it simply failed
  std::vector<std::pair<std::string, std::string>> origins{};  ///< parts, and the user's lines
  NewCase as_case{};
  Json fields = Json::object();  ///< for --json
};

/// The `--json` form.
Json encode(const Result& result);

}  // namespace fxr
