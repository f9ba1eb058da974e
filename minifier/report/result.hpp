#pragma once

#include "harness/base/json.hpp"
#include "harness/case/write.hpp"
#include "minifier/engine/rules.hpp"
#include "minifier/explain/explain.hpp"
#include "minifier/share/plain.hpp"

namespace fxr {

inline constexpr const char* kPatchName = "workaround.patch";
/// Holds what has not been made safe to post.
inline constexpr const char* kPrivateFolder = "private";

/// A change to the user's source under which the program passes, or the search for one.
struct Workaround {
  std::string patch{};  ///< empty if none was found
  std::string what{};
  std::string kind{};  ///< the same, in words that hold none of the user's
  std::string cost{};
  fs::path root{};                   ///< the folder that the patch is applied in
  std::vector<std::string> tried{};  ///< the changes that did not help
  std::string why_none{};
  bool tested_on_call = false;     ///< on the saved call, against its uncompiled results
  bool tested_in_program = false;  ///< in the confined program
  std::string test{};              ///< what has been tested, as sentences
  std::optional<std::size_t> ops_compiled{};
  std::optional<std::size_t> ops{};
};

/// One step that `minify` has taken, in words.
struct StepRecord {
  std::string step;
  std::string why;
  std::string outcome;
  std::string detail{};
  double seconds = 0;
};

/// All that `minify` has found out so far, in terms that fit every subject.
struct Result {
  std::string subject = "graph";
  Progress progress{};
  bool reduced = false;      ///< a failure was found, and a repro written
  bool interrupted = false;  ///< the user ended the program before anything had failed
  std::size_t lines = 0;
  std::size_t trials = 0;
  double seconds = 0;
  std::string stage{};  ///< eager, Dynamo, AOTAutograd, Inductor...
  Diagnosis diagnosis{};
  std::string users_line{};  ///< `file:line: code`, where the program meets the bug
  std::string rank{};        ///< of the process that failed, if there are several
  std::string snapshot{};    ///< of the call that the repro comes from
  Workaround workaround{};
  std::optional<std::int64_t> step{};  ///< at which the program first went wrong, from 0
  std::string stale_reads{};           ///< what `check` says about the program
  std::vector<std::string> notes{};    ///< for the user alone
  std::vector<std::string> remarks{};  ///< those of them that the report has too
  std::vector<std::pair<std::string, Verdict>> other_failures{};  ///< by their folder
  Json facts = Json::object();
  Repro repro{};
  std::vector<StepRecord> steps{};

  // The subject gives these.
  std::string findings{};      ///< shown in place of the verdict, where that says too little
  std::string confirmation{};  ///< how the repro was verified, unless it simply failed
  std::vector<std::pair<std::string, std::string>> origins{};  ///< parts, and the user's lines
  std::vector<std::string> ops{};                              ///< of a graph, for the title
  std::map<std::string, std::string> old_names{};  ///< the user's, for those in the repro
  bool holds_library_code = false;
  NewCase as_case{};
  Json fields = Json::object();  ///< for --json

  /// Adds a note that holds nothing of the user's.
  void remark(const std::string& text) { notes.push_back(remarks.emplace_back(text)); }
  /// Where the repro and the report lie in the folder.
  [[nodiscard]] fs::path place() const { return progress.is_public ? "" : kPrivateFolder; }
};

/// Gives `result` what a later step has found out about the same failure.
void add_to(Result& result, const Result& addition);

/// The `--json` form.
Json encode(const Result& result);

}  // namespace fxr
