#pragma once

#include "harness/trial/installation.hpp"
#include "minifier/engine/reduction.hpp"
#include "minifier/report/folder.hpp"
#include "minifier/report/result.hpp"

namespace fxr {

/// Holds the variables of the program's launcher, for --resume. Only the user can read it.
inline constexpr const char* kVariablesName = ".private-variables.json";

struct TaskOptions {
  fs::path folder;
  std::vector<fs::path> inputs{};    ///< whatever may name a file that the input is made of
  std::vector<std::string> names{};  ///< what else the subject is known to write
  bool resume = false;
  std::string test_command{};
  bool verifies_early = true;  ///< somebody is waiting, and is given a repro before the last
};

/// One `minify`: its rules, and its folder, which always shows the best that is known.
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

  /// Shows the draft with this repro: replaces repro.py, report.md and case.yaml, each in one step.
  /// A verified result of an earlier step stays until the draft is verified too, and no longer.
  void save(const Repro& repro);
  /// Diagnoses the saved repro, which `probe` runs, within the time for that. `is_generated` says
  /// that it holds none of the user's code, and so may run unconfined.
  void explain(Probe& probe, bool under_inductor, bool on_cpu, bool is_generated);
  /// Ends a step's work on the draft, and leaves a blank one for the next.
  Result take_draft();
  /// Makes the folder show `result`, whatever a draft has put there.
  void publish(const Result& result);
  /// Saves the result for another failure in a folder of this one.
  void write_other(const Result& result, const std::string& inside);
  /// Publishes the last result, with the totals of the whole task.
  Result finish(Result result);
  /// For a task that is cut short: the draft if it has been saved, or else what was published.
  [[nodiscard]] const Result& best_so_far() const { return shows_draft_ ? draft : shown_; }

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
                  keep_other_failure(
                      failing.verdict, [&] { return subject.repro(failing); },
                      draft.subject == "source");
                }};
  }

  /// A case that expects the result's failure on this version of torch and later ones.
  [[nodiscard]] NewCase case_for_result(Case::Kind kind, double hang_limit) const;

  Installation& installation;
  const Settings& settings;
  OutputFolder folder;
  Result draft;  ///< of the step that is under way

 private:
  TaskOptions options_;
  JournalFile journal_;
  std::optional<TestCommand> judge_;
  Stopwatch since_status_;
  Result shown_;
  bool shows_draft_ = false;
  bool begun_ = false;
  bool quiet_ = false;
  bool has_status_ = false;  ///< no other work shows its own on the terminal

  void write_result(const Result& result, const fs::path& inside);
  void remove_result(const fs::path& inside);
  /// A result that is not safe to post goes in kPrivateFolder, and takes away one that was.
  void write_files(const Result& result);
  void remove_files();
  /// Saves a failure that is not the one being minified, unless one like it is saved already.
  void keep_other_failure(const Verdict& verdict, const std::function<Repro()>& repro,
                          bool is_source);

 public:
  Rules rules;
};

}  // namespace fxr
