#pragma once

#include "minifier/engine/rules.hpp"
#include "minifier/source/disguise.hpp"
#include "minifier/source/lift.hpp"
#include "minifier/source/runner.hpp"

namespace fxr {

struct Parsed;

/// The Python that ran.
class SourceSubject : public Subject<Source> {
 public:
  SourceSubject(Parser& parser, ProgramJobs& jobs, const Rules& rules, Installation& installation)
      : parser_(parser),
        jobs_(jobs),
        rules_(rules),
        runner_(jobs, installation),
        disguise_(parser, jobs, installation.settings().keep_names) {}

  std::string key(const Source& source) override;
  Size size(const Source& source) override;
  /// Edits check their own names, and the run with no compiler checks the rest.
  bool is_valid(const Source& /*source*/) override { return true; }
  std::vector<Pass<Source>> passes() override;
  PrivateParts private_parts(const Source& source) override {
    return disguise_.private_parts(source);
  }
  SourceRunner& runner() override { return runner_; }
  Repro repro(const Failing<Source>& failing) override;
  void expect_repro(const Source& /*like*/) override { jobs_.expect_fresh_run(); }
  Verdict run_repro(const Failing<Source>& failing) override;

  [[nodiscard]] const Criteria& criteria() const { return runner_.criteria; }
  /// Saves a lift of `source` the runs that have been made of it already.
  void remember(const Source& source, Surveys surveys);
  /// `source`, which has been remembered, without the statement that takes most of its time.
  Proposals<Source> quickened(const Source& source);
  Proposals<Source> lifted(const Source& source, bool minimal);
  /// The verdict in the candidate's own words, and without the values of any variables that it
  /// reads.
  Verdict public_verdict(const Failing<Source>& failing);
  /// What has been checked of each candidate without the compiler, as in "it passes uncompiled".
  [[nodiscard]] std::string claim_about_eager() const;
  /// The verdict that the suite will give on the repro, once that has been run.
  [[nodiscard]] std::optional<Verdict> as_a_case(const Source& source) const;

 private:
  std::shared_ptr<const Parsed> parse(const Source& source);
  [[nodiscard]] std::string script(const Failing<Source>& failing);
  bool needs_other_code(const Source& source);
  Proposals<Source> propose_minimal_lifts(const Source& source);
  Proposals<Source> propose_careful_lifts(const Source& source);
  /// The objects of a program that is still long, without the code that has built them.
  Proposals<Source> propose_late_lifts(const Source& source);
  Proposals<Source> propose_lifted_data(const Source& source);
  Proposals<Source> propose_merged(const Source& source);
  Proposals<Source> propose_values(const Source& source);

  Parser& parser_;
  ProgramJobs& jobs_;
  const Rules& rules_;
  SourceRunner runner_;
  SourceDisguise disguise_;
  std::map<std::string, Surveys> surveys_;
  std::map<std::pair<std::string, bool>, Proposals<Source>> lifts_;
  std::map<std::string, Verdict> as_cases_;
  std::set<std::string> pass_on_gpu_;  ///< uncompiled, by the digest of their text
};

}  // namespace fxr
