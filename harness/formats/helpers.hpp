#pragma once

#include <set>
#include <string>

namespace fxr {

/// Keeps track of which functions of the worker's `repro` package a script calls. Trials run the
/// same functions, so a script does as its trial did.
class Helpers {
 public:
  /// Notes a call of `name`, and returns the name.
  std::string use(std::string_view name) { return *wanted_.emplace(name).first; }
  /// The source of those that were noted and of those that they call, unless it was taken before.
  std::string take_source();

 private:
  std::set<std::string> wanted_;
  std::set<std::string> taken_;
};

}  // namespace fxr
