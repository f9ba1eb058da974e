#pragma once

#include "minifier/workaround/bench.hpp"
#include "minifier/workaround/search.hpp"

namespace fxr {

/// How a change has done.
struct Tested {
  enum class Is : std::uint8_t {
    Useless,
    Untested,
    ShowsAnotherBug,
    Poor,  ///< it gets round the bug, but much is no longer compiled, or the program fails later
    Good,
  };

  Is is = Is::Useless;
  ReadyChange change{};
  std::string why{};  ///< it is no good, unless the failure simply stays
  Verdict on_call{};
  std::optional<Verdict> in_program{};
  std::string unconfirmed{};  ///< why the program has not confirmed it

  /// How many of the saved call's ops still compile.
  [[nodiscard]] std::size_t ops_compiled() const;
};

/// Tests changes on the saved call, and confirms them in the program, as far as each can be run
/// within the budget. A change proves nothing unless the same test fails without it.
class WorkaroundTests {
 public:
  /// Throws Unavailable if neither shows the failure.
  WorkaroundTests(const WorkaroundInput& input, const SourceTree& tree, Parser& parser, Task& task);

  /// Tests them in order. `settles` is told of each, and returns whether the search is over.
  bool run(const Amendments& changes, const std::function<ReadyChange(const Amendment&)>& prepare,
           const std::function<bool(Tested)>& settles);
  /// What Dynamo traces with this change.
  Json survey(const ReadyChange& change);
  /// From now on, this is the failure that the saved call is known to have.
  void expect(const Verdict& failure) { call_->failure = failure; }

  [[nodiscard]] const Replay* replay() const { return call_ ? &replay_ : nullptr; }
  [[nodiscard]] ProgramJobs& jobs() { return main_bench().jobs; }
  [[nodiscard]] std::optional<std::size_t> ops() const { return ops_; }
  [[nodiscard]] std::size_t graphs() const { return graphs_; }
  [[nodiscard]] double limit() const { return std::min(limit_, seconds_left()); }
  [[nodiscard]] double seconds_left() const { return budget_ - kept_back_ - clock_.seconds(); }
  [[nodiscard]] bool has_run_out() const { return has_run_out_; }
  /// For time that has gone to other work.
  void add_time(double seconds) { budget_ += seconds; }
  /// The last changes nearly always work, so time has been kept back for them.
  void use_the_rest() { kept_back_ = 0; }

 private:
  Bench& main_bench() { return call_ ? *call_ : *program_; }
  [[nodiscard]] bool hangs() const;
  [[nodiscard]] bool is_the_bug(const Verdict& verdict) const;
  bool shows_the_bug(Bench& bench, Ticket control, double limit);
  void find_call(const SourceTree& tree);
  /// Starts the program with no change, unless it has been started or cannot be.
  void start_program();
  bool program_shows_the_bug();
  Tested judge_on_call(ReadyChange change, const Verdict& verdict);
  Tested judge_in_program(Tested tested, const Verdict& verdict);

  const WorkaroundInput& input_;
  Parser& parser_;
  Task& task_;
  Replay replay_;
  std::optional<Bench> call_;
  std::optional<Bench> program_;
  std::optional<Ticket> control_;
  std::string why_no_call_ = "no call was saved";
  std::string why_no_program_;
  std::optional<Verdict> uncompiled_;
  std::optional<ProgramJobs::Finished> survey_;
  std::optional<std::size_t> ops_;
  std::size_t graphs_ = 0;  ///< that there are with no change; 0 if that is not known
  Stopwatch clock_;
  double budget_ = 0;
  double kept_back_ = 0;
  double limit_ = 0;          ///< for one run on the main bench
  double program_limit_ = 0;  ///< for one run of the program
  int runs_needed_ = 1;       ///< to believe that a change works
  bool has_run_out_ = false;
};

}  // namespace fxr
