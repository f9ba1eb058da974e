#pragma once

#include "harness/trial/installation.hpp"
#include "minifier/engine/reduction.hpp"
#include "minifier/report/folder.hpp"
#include "minifier/report/result.hpp"

namespace fxr {

struct TaskOptions {
  fs::path folder;
  std::vector<fs::path> inputs{};    ///< whatever may name a file that the input is made of
  std::vector<std::string> names{};  ///< what else the subject is known to write
  bool resume = false;
  std::string test_command{};
};

/// One `minify`: its rules, its folder, and the result, which is kept up to date there.
class Task {
 public:
  /// While one lives there is no status line, since the terminal is the user's program's.
  class Quiet {
   public:
    explicit Quiet(Task& task) : task_(task) { task_.quiet_ = true; }
    ~Quiet() { task_.quiet_ = false; }
    Quiet(const Quiet&) = delete;
    Quiet& operator=(const Quiet&) = delete;

   private:
    Task& task_;
  };

  /// Throws InputError if the folder cannot be used. Nothing in it changes until begin().
  Task(TaskOptions options, Installation& used);
  ~Task();
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  /// The input has turned out to be something to work on, so an earlier result makes way.
  void begin();
  /// Begins, and opens the journal, whose verdicts hold for one `setup`, such as a version of
  /// torch.
  void open_journal(const std::string& setup);
  [[nodiscard]] bool has_begun() const { return begun_; }
  [[nodiscard]] bool resumes() const { return options_.resume; }

  /// Replaces repro.py, report.md and case.yaml, each in one step.
  void save(const Repro& repro);
  [[nodiscard]] const Repro& saved() const { return saved_; }
  /// Diagnoses the saved repro, which `probe` runs, within the time for that. `is_generated` says
  /// that it holds none of the user's code, and so may run unconfined.
  void explain(Probe& probe, bool under_inductor, bool on_cpu, bool is_generated);
  /// Takes back what has been saved, since it is not the failure that was asked for.
  void retract();
  /// Completes the result, and its report.
  const Result& finish();

  /// Has a reduction save each of its results, once `describe` has added what the subject knows.
  template <typename T>
  ReductionEvents<T> saving(Subject<T>& subject, std::function<void(const Failing<T>&)> describe) {
    return {.save =
                [this, &subject, describe](const Failing<T>& failing) {
                  describe(failing);
                  save(subject.repro(failing));
                },
            .on_other_failure =
                [this, &subject](const Failing<T>& failing) {
                  keep_other_failure(failing.verdict, [&] { return subject.repro(failing); });
                }};
  }

  /// A case that expects the result's failure on this version of torch and later ones.
  [[nodiscard]] NewCase case_for_result(Case::Kind kind, double hang_limit) const;

  Installation& installation;
  const Settings& settings;
  OutputFolder folder;
  Result result;

 private:
  TaskOptions options_;
  JournalFile journal_;
  std::optional<TestCommand> judge_;
  Stopwatch since_status_;
  Repro saved_;
  bool begun_ = false;
  bool quiet_ = false;

  /// Saves a failure that is not the one being minified, unless one like it is saved already.
  void keep_other_failure(const Verdict& verdict, const std::function<Repro()>& repro);

 public:
  Rules rules;
};

}  // namespace fxr
