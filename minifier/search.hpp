#pragma once

#include <map>

#include "minifier/oracle.hpp"

namespace fxr {

/// What the search tells its owner.
struct SearchEvents {
  std::function<void(std::string_view pass)> on_pass = [](auto) {};
  std::function<void(const State&, std::string_view pass)> on_best = [](auto&&...) {};
  /// Each pass that removes ops has had a turn. What follows mostly shows that none can do more.
  std::function<void()> on_settled = [] {};
  /// A candidate failed, but not as the target does.
  std::function<void(const Program&, const Verdict&)> on_other_failure = [](auto&&...) {};
  /// Asked before each candidate. Once it is true, the search ends with what it has.
  std::function<bool()> out_of_time = [] { return false; };
};

/// The engine: applies the table of passes to a failing program until none can simplify it.
class Search {
 public:
  /// `timeout` limits each trial; 0 leaves that to the runner.
  Search(State start, const Target& target, double timeout, Runner& runner, TensorStore& store,
         SearchEvents events = {});
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// Runs the passes up to and including `stage`. Unless time runs out, the result is 1-minimal.
  void run(Pass::Stage stage);
  /// Measures the failure rate now, for a program that has been seen to pass.
  void assume_flaky();
  /// Gives up the best program for the one before it, and never takes it again.
  bool step_back();

  [[nodiscard]] const State& best() const { return best_; }
  /// Nearby variants of the best program that pass, as in "at size 64 in place of 66".
  [[nodiscard]] std::vector<std::string> passing_variants() const;
  /// Of the best program, if the failure is flaky.
  [[nodiscard]] std::optional<Rate> rate() const { return rate_; }

 private:
  void run_to_fixpoint(Pass::Stage stage);
  bool run_pass(const Pass& pass);
  void accept(Oracle::Hit hit, const Pass& pass);
  void record_again();
  bool turns_out_flaky();
  bool has_taken_wrong_turn();

  Runner& runner_;
  TensorStore& store_;
  SearchEvents events_;
  Oracle oracle_;
  State best_;
  std::vector<std::pair<Program, Verdict>> history_;
  std::set<std::string> visited_;
  std::map<std::string, std::string> variants_;
  bool stale_recording_ = false;
  std::optional<Rate> first_rate_;
  std::optional<Rate> rate_;
};

}  // namespace fxr
