#pragma once

#include "minifier/steps/real_run.hpp"

/// Takes a run with many failures apart, so that each can be planned for like a run of its own.
namespace fxr {

/// A failed test, a failed call outside any test, or else the way that the program itself ended.
struct RunFailure {
  std::string name;
  std::string short_name;
  std::int64_t time = 0;  ///< when it began. With the name, this tells it from any other.
  double seconds = 0;
  Verdict verdict{};
  const FailedTest* test = nullptr;
  std::optional<FailedCall> call{};
};

class RunFailures {
 public:
  /// `whole` must outlive this.
  RunFailures(const Observed& whole, const Filter& filter);

  [[nodiscard]] const std::vector<RunFailure>& all() const { return all_; }
  /// Only the graphs and calls of this one. For a test, the run is a small program that replays it.
  [[nodiscard]] Observed narrowed(const RunFailure& failure, Installation& installation) const;
  /// Takes it through the plan. `input` is that of the whole run.
  Result minify(const RunFailure& failure, MinifyInput input, Task& task) const;

 private:
  void add_tests();
  void add_calls();
  void narrow_to_test(const FailedTest& test, Observed& part, Workspace& workspace) const;

  const Observed& whole_;
  Filter filter_;
  std::multimap<std::string, std::string> graphs_;  ///< by their snapshot
  std::vector<RunFailure> all_;
};

}  // namespace fxr
