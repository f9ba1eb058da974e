#pragma once

#include "harness/trial/lab.hpp"
#include "minifier/result.hpp"

namespace fxr {

/// Writes results to a folder.
class Output {
 public:
  Output(fs::path folder, Lab& lab) : folder_(std::move(folder)), lab_(lab) {}

  /// Replaces repro.py, report.md and case.yaml, each in one step.
  void write(const Result& result) const;
  /// Saves a failure that is not the one being minified, unless one like it is saved already.
  void keep_other_failure(const Program& program, const Verdict& verdict, Result& result) const;
  /// Writes only the script, to a folder inside this one.
  void write_beside(const std::string& name, const Program& program, const Verdict& verdict) const;
  /// The same, to any folder. Returns its text.
  std::string write_script(const fs::path& folder, const Program& program,
                           const Verdict& verdict) const;

  /// The limit that a repro of a hang is given.
  double hang_limit = 0;

 private:
  fs::path folder_;
  Lab& lab_;
};

}  // namespace fxr
