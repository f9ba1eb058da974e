#pragma once

#include "harness/trial/fresh.hpp"
#include "minifier/output.hpp"

namespace fxr {

/// Finds out whether the scripts that would be written fail in a fresh interpreter.
class Verifier {
 public:
  /// With a `judge`, such as the user's test command, that decides in place of an interpreter.
  Verifier(const Output& output, Lab& lab, Runner* judge)
      : output_(output), lab_(lab), judge_(judge), fresh_(lab) {}

  /// Gets ready, in the background, for a program like this one.
  void expect(const Program& like);
  /// Whether the script fails as `verdict` says. With a `rate` it is flaky, and gets several runs.
  bool confirms(const Program& program, const Verdict& verdict, std::optional<Rate> rate);
  /// Runs nothing.
  bool has_confirmed(const Program& program);

 private:
  struct Tally {
    int runs = 0;
    bool failed = false;
  };

  bool fails_once(const Program& program, const Verdict& verdict);

  const Output& output_;
  Lab& lab_;
  Runner* judge_;
  FreshRuns fresh_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace fxr
