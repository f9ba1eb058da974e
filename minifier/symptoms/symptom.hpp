#pragma once

#include "harness/trial/occurrences.hpp"
#include "minifier/source/jobs.hpp"
#include "minifier/workaround/changes.hpp"

/// What makes a working program slow. Each symptom is a file here, with a row in table.cpp.
namespace fxr {

/// A change that may remove an occurrence. A setting has only `opening` statements and no files.
struct Fix {
  using Files = std::map<fs::path, std::string>;

  /// For a rewritten branch: the code before and after, each with its condition turned round.
  struct OtherBranch {
    Files before;
    Files after;
    bool raises = false;
  };

  Amendment change;
  bool loses = false;  ///< some output, or the type of an error, so it is tried last
  std::optional<OtherBranch> other_branch{};
};
using Fixes = std::vector<Fix>;

struct Symptom {
  std::string_view name;  ///< to --for
  std::string_view noun;
  std::size_t telling_count = 1;  ///< a repro must have it this often, if the program has
  bool has_stage = false;         ///< a stage of the compiler is at fault for it
  /// The statements that make a script fail while it has the symptom.
  ScriptCheck (*check)(const Occurrence&);
  /// What has brought it about, as a sentence.
  std::string (*cause)(const Occurrence&, const Locations&);
  Fixes (*fixes)(const Occurrence&, const Locations&);
};

const std::vector<Symptom>& symptoms();
/// Null if there is none.
const Symptom* find_symptom(std::string_view name);
/// Whether it is more than noise, and than what the compiler does by design.
bool is_telling(const Occurrence& occurrence);

extern const Symptom kGraphBreaks;
extern const Symptom kRecompiles;
extern const Symptom kSlowCompile;

/// `torch._dynamo.config.NAME`, for each of these statements about it.
Fix dynamo_setting(const std::vector<std::string>& statements, std::string cost);
/// For a branch on data in `statement`: the same without the branch.
Fixes without_branch(const Place& place, const SourceFile& file, const Syntax& statement);
/// Whether the statement only prints, warns or logs.
bool only_logs(const Syntax& statement, const SourceFile& file);

}  // namespace fxr
