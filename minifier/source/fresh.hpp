#pragma once

#include <map>

#include "harness/base/repro.hpp"
#include "harness/trial/confiner.hpp"
#include "minifier/source/tree.hpp"

namespace fxr {

/// Whether a script could tell that the compiler has been imported before its first line. It could
/// if it reads or sets the environment, or uses one of the `added` modules with no import.
bool notices_imports(const Tree& script, const std::vector<std::string>& added);

/// Runs written repros confined, in an interpreter that has none of the worker's hooks.
class FreshRuns {
 public:
  /// The scripts act as if they ran in `folder`, and do not get the variables in `unset`.
  FreshRuns(Installation& installation, const Confiner& confiner, fs::path folder,
            std::vector<std::string> unset)
      : installation_(installation),
        confiner_(confiner),
        folder_(std::move(folder)),
        unset_(std::move(unset)) {}

  /// Starts an interpreter that imports torch and its compiler, and nothing else. Most of a repro's
  /// time goes to those, so a script that cannot tell is forked from it.
  void expect();
  /// `script` is that of the repro. Also gives the verdict as the suite would, which goes by what
  /// the script prints.
  std::pair<Verdict, Verdict> run(const Repro& repro, const Tree& script, Environment variables,
                                  double timeout);

 private:
  Installation& installation_;
  const Confiner& confiner_;
  fs::path folder_;
  std::vector<std::string> unset_;
  std::optional<Launch> standby_;
  std::map<std::string, double> forked_seconds_;  ///< of each script that has been forked
  /// A busy thread of the script's has made a new interpreter too slow to be used again.
  bool imports_are_starved_ = false;
};

}  // namespace fxr
