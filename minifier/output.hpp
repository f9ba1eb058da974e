#pragma once

#include "harness/trial/fresh.hpp"
#include "minifier/result.hpp"

namespace fxr {

/// Writes results to a folder, and confirms scripts in a fresh interpreter.
class Output {
 public:
  Output(fs::path folder, Lab& lab) : folder_(std::move(folder)), lab_(lab), fresh_(lab) {}

  /// Replaces repro.py, report.md and case.yaml, each in one step.
  void write(const Result& result) const;
  /// Saves a failure that is not the one being minified, unless one like it is saved already.
  void keep_other_failure(const Program& program, const Verdict& verdict, Result& result) const;
  /// Writes only the script, to a folder inside this one.
  void write_beside(const std::string& name, const Program& program, const Verdict& verdict) const;

  /// Whether the script for `program` fails as `verdict` says, in a fresh interpreter.
  [[nodiscard]] bool confirms(const Program& program, const Verdict& verdict);
  /// Gets an interpreter ready for that, in the background.
  void expect_to_confirm(const Program& like) { fresh_.expect(like); }

  /// The limit that a repro of a hang is given.
  double hang_limit = 0;

 private:
  std::string write_script(const fs::path& folder, const Program& program,
                           const Verdict& verdict) const;

  fs::path folder_;
  Lab& lab_;
  FreshRuns fresh_;
};

}  // namespace fxr
