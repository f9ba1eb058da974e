#pragma once

#include "minifier/symptoms/figures.hpp"
#include "minifier/symptoms/symptom.hpp"
#include "minifier/workaround/bench.hpp"

namespace fxr {

/// A symptom of a real run.
struct FixInput {
  const Occurrence& occurrence;
  const ProgramRun& run;
  const Snapshots& snapshots;
  std::size_t last_call = 0;  ///< in which any occurrence has shown itself
};

/// Measures changes in the confined program, or else on the saved call, and checks that they
/// compute what the unchanged code does uncompiled.
class FixTrials {
 public:
  /// Throws Unavailable if neither shows the symptom, or if what it computes cannot be checked.
  FixTrials(const FixInput& input, const SourceTree& tree, Parser& parser, Task& task);

  /// With no Inductor, where that makes no difference to the symptom.
  Ticket start_quickly(const ReadyChange& change) {
    return bench_->measure(change, {.backend = quick_, .allows_breaks = allows_breaks}, limit());
  }
  Figures measure_quickly(const ReadyChange& change) {
    return Figures(bench_->wait(start_quickly(change)));
  }
  Figures measure(const ReadyChange& change);

  // Each of these is empty if nothing is wrong.
  [[nodiscard]] std::string why_wrong(const Figures& figures) const;
  std::string why_other_branch_is_wrong(const ReadyChange& before, const ReadyChange& after,
                                        bool raises);
  /// Adds the tests of every workaround. `figures` are with the program's own backend, and may
  /// get a second timing of the step.
  std::string why_not_offered(const ReadyChange& change, Figures& figures);
  /// Runs the program with only the files of the patch.
  std::string why_not_as_written(ReadyChange patch);

  [[nodiscard]] Trials& jobs() { return bench_->jobs; }
  [[nodiscard]] double seconds_left() const { return budget_ - clock_.seconds(); }

  Figures before;  ///< with the program's own backend
  Figures quickly_before;
  bool in_program = false;
  bool allows_breaks = false;   ///< the program has fullgraph=True, which is ignored
  std::string why_not_on_call;  ///< the last change has not passed its test on the saved call

 private:
  [[nodiscard]] double limit() const { return limit_; }
  /// Returns whether `bench_` has the symptom.
  bool start_with_bench(const Occurrence& occurrence);

  std::optional<Bench> bench_;
  std::optional<Bench> call_;
  Verdict uncompiled_;
  std::string quick_;
  Stopwatch clock_;
  double budget_;
  double limit_;
};

}  // namespace fxr
