#pragma once

#include "harness/base/repro.hpp"
#include "harness/trial/confiner.hpp"
#include "harness/trial/program_run.hpp"
#include "harness/trial/request.hpp"
#include "minifier/explain/cures.hpp"
#include "minifier/source/fresh.hpp"
#include "minifier/source/source.hpp"
#include "minifier/source/tree.hpp"

namespace fxr {

/// Statements around a script, by which it fails where a trial would end with a symptom.
struct ScriptCheck {
  std::string prologue{};
  std::string epilogue{};
};

/// Runs programs confined: forked from a warm parent, or in a fresh interpreter.
class ProgramJobs : public Trials {
 public:
  struct Finished {
    Verdict verdict;
    Json answer;
    fs::path folder;  ///< of a survey or a lift, which leave files there

    /// What a survey has found. It is an empty object if the survey died first.
    [[nodiscard]] Json found() const;
  };

  /// `start` is the user's program, whose libraries the parent imports. Throws Unavailable if
  /// nothing can confine it here.
  ProgramJobs(TreePtr start, const ProgramRun& real, Parser& parser, Installation& installation);
  ~ProgramJobs() override { cancel_ahead(); }
  ProgramJobs(const ProgramJobs&) = delete;
  ProgramJobs& operator=(const ProgramJobs&) = delete;

  /// Starts the parent that `source` would be forked from. `whole` is as in SourceRequest.
  void expect(const Source& source, bool whole);
  /// Starts a job before it is known to be needed. A start() of the same job then takes it over.
  void start_ahead(const Source& source, const SourceRequest& request, double timeout);
  /// Cancels those that nothing has taken over.
  void cancel_ahead();

  Ticket start(const Source& source, SourceRequest request, double timeout);
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  /// As wait(), with all that the job has left.
  std::pair<Ticket, Finished> finish(std::span<const Ticket> tickets);
  void cancel(Ticket ticket) override;
  void hurry(Ticket ticket, double seconds) { installation_.pool().hurry(ticket, seconds); }
  Finished run(const Source& source, const SourceRequest& request, double timeout);

  void expect_fresh_run() { fresh_.expect(); }
  /// As FreshRuns::run().
  std::pair<Verdict, Verdict> run_fresh(const Repro& repro, bool with_variables, double timeout);
  /// Tries `source` under cures, each for at most `limit`.
  Forwarding<Cure> probe(Source source, double limit);

  [[nodiscard]] std::size_t width() const override { return installation_.width(); }
  [[nodiscard]] const Environment& private_variables() const { return private_; }
  [[nodiscard]] bool uses_gpu() const { return confiner_.uses_gpu(); }

  std::optional<SoughtSymptom> sought;  ///< each compiled run fails once it has this
  ScriptCheck check;
  bool is_test;  ///< the program replays a test
  /// Each run of the program passes once it is past this.
  std::optional<CallPosition> stop;

 private:
  struct Started {
    fs::path folder;
    bool kept = false;
  };

  /// Empty for text that is not Python.
  TreePtr tree_of(const Source& source);
  bool needs_libraries(const Source& source);
  /// A job with no request yet, for the parent that suits `source`. `whole` is as in SourceRequest.
  Job job_for(const Source& source, bool whole);

  Installation& installation_;
  Parser& parser_;
  Confiner confiner_;
  TreePtr start_;
  fs::path folder_;
  std::vector<std::int64_t> real_run_;
  Environment set_by_program_;
  Environment private_;
  std::vector<std::string> unset_;
  FreshRuns fresh_;
  std::map<Ticket, Started> started_;
  std::map<std::string, Ticket> ahead_;
};

SourceRequest request_with(const Cure& cure);

/// A repro as a program. Its files are written to a new folder of `workspace`.
Source saved_source(const Repro& repro, Workspace& workspace);

/// `script`, with those of the source's files that it names.
Repro with_files(std::string script, const Source& source);

}  // namespace fxr
