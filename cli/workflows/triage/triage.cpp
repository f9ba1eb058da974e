#include "cli/workflows/triage/triage.hpp"

#include <fmt/format.h>

#include "cli/workflows/triage/reports.hpp"
#include "minifier/batch/confirm.hpp"
#include "minifier/batch/progress.hpp"
#include "minifier/steps/failures.hpp"

namespace fxr {
namespace {

constexpr double kBudgetOfBug = 300;
constexpr double kBudgetOfWorkaround = 40;

/// Keeps those results of `earlier` that are about this run's failures, and removes the others.
void carry_over(const TriageLog& earlier, bool resumes, TriageLog& log, const fs::path& folder) {
  std::set<std::string> bugs{""};
  for (const FailureResult& found : earlier.results) {
    const auto now = log.failures.find(found.name);
    const bool holds = resumes && now != log.failures.end() &&
                       earlier.failures.contains(found.name) &&
                       earlier.failures.at(found.name) == now->second;
    if (holds && found.bug) bugs.insert(found.folder);
    if (holds && bugs.contains(found.folder)) log.results.push_back(found);
    if (!holds && found.bug) remove_output(folder / found.folder);
  }
}

/// Reduces the failures of one real run, or of one shard of it.
class TriageRun {
 public:
  TriageRun(const TriageOptions& options, const Observed& real, Task& whole)
      : options_(options), whole_(whole), failures_(real, whole.rules.filter) {}

  void run() {
    const auto known = choose();
    BatchProgress progress(whole_.installation.pool(), log_.failures.size(), log_.results,
                           options_.input.verbose);
    const auto on_result = [&](std::size_t at, const FailureResult& found) {
      if (!found.bug) remove_output(options_.folder / batch_[at].folder);
      // A run that ended well was only searched for a wrong result, and is no failure without one.
      if (!batch_[at].verdict.failed() && found.is == FailureResult::Is::NotCompilers) {
        log_.failures.erase(found.name);
        return write_triage_log(log_, options_.folder);
      }
      append_to_triage_log(found, options_.folder);
      progress.add(found);
    };
    run_batch(
        batch_, known, whole_.installation.width(),
        {[this](std::size_t at, std::size_t width) { return reduce(at, width); },
         [this](std::size_t at, const auto& bugs) { return confirm_one(at, bugs); }, on_result});
  }

 private:
  /// Fills the batch and starts the log. Returns the bugs that an earlier run has found.
  std::vector<Bug> choose() {
    const Sharding& sharding = options_.sharding;
    log_ = {sharding.shard, sharding.shards};
    std::vector<std::pair<std::string, std::string>> named;
    for (const RunFailure& failure : failures_.all()) {
      named.emplace_back(failure.short_name, failure.name);
      if (shard_of(kind_of(failure.verdict), sharding.shards) == sharding.shard)
        log_.failures[failure.name] = failure.time;
    }
    if (const auto earlier = read_triage_log(options_.folder))
      carry_over(*earlier, options_.resume, log_, options_.folder);
    write_triage_log(log_, options_.folder);
    const auto folders = folder_names(named);
    for (std::size_t at = 0; at < folders.size(); ++at) {
      const RunFailure& failure = failures_.all()[at];
      if (!log_.failures.contains(failure.name) ||
          std::ranges::count(log_.results, failure.name, &FailureResult::name) > 0)
        continue;
      chosen_.push_back(&failure);
      batch_.push_back({failure.name, folders[at], failure.verdict, failure.seconds});
    }
    std::vector<Bug> known;
    for (const FailureResult& found : log_.results) {
      if (found.bug) known.push_back(*found.bug);
    }
    return known;
  }

  [[nodiscard]] Settings settings_for(std::size_t width) const {
    Settings settings = whole_.settings;
    settings.python = whole_.installation.python();
    settings.budget = settings.budget.value_or(kBudgetOfBug);
    settings.workaround_budget = settings.workaround_budget.value_or(kBudgetOfWorkaround);
    // The guilty part decides the groups, and on one core it takes longer to find.
    if (width == 1) settings.explain_budget *= 3;
    settings.jobs = static_cast<std::int64_t>(width);
    return settings;
  }

  Result reduce(std::size_t at, std::size_t width) {
    const RunFailure& failure = *chosen_[at];
    if (failure.test != nullptr && !failure.test->compiled)
      return {.progress = {.verdict = {.outcome = Outcome::Invalid}},
              .notes = {"It made no call of compiled code, and failed with " +
                        failure.verdict.summary()}};
    Installation installation(settings_for(width), whole_.installation.pool());
    Task task({.folder = options_.folder / batch_[at].folder,
               .names = {"aten/repro.py"},
               .resume = options_.resume,
               .verifies_early = false},
              installation);
    return task.finish(failures_.minify(failure, options_.input, task));
  }

  const Bug* confirm_one(std::size_t at, const std::vector<const Bug*>& bugs) {
    const RunFailure& failure = *chosen_[at];
    if (failure.test != nullptr && !failure.test->compiled) return nullptr;
    Installation installation(settings_for(1), whole_.installation.pool());
    Task task({.folder = installation.workspace().new_folder("confirming")}, installation);
    return confirm(failures_.narrowed(failure, installation), bugs, task);
  }

  const TriageOptions& options_;
  Task& whole_;
  RunFailures failures_;
  TriageLog log_;
  std::vector<const RunFailure*> chosen_;
  std::vector<BatchFailure> batch_;  ///< one for each of those
};

void require_a_run(const MinifyInput& input, const Settings& settings) {
  if (!input.command.empty()) return;
  if (!is_bundle(input.file))
    throw InputError(input.file, "--all needs a record, a bundle or, after --, a command");
  if (!settings.allow_code && !is_own_bundle(input.file))
    throw InputError(input.file,
                     "this user has not recorded it on this machine, and its snapshots are code. "
                     "If you trust it, pass --allow-code");
}

std::vector<fs::path> run_shards(const TriageOptions& options, const Observed& real, Task& task) {
  const Sharding& sharding = options.sharding;
  auto folders = prepare_shards(sharding, task.folder);
  for (const auto& shard : folders) {
    // A shard that never starts must not stand on the strength of an earlier night's results.
    if (const auto earlier = options.resume ? std::nullopt : read_triage_log(shard)) {
      TriageLog none;
      carry_over(*earlier, false, none, shard);
      fs::remove(shard / kTriageLog);
    }
  }
  std::vector<std::string> words{"minify", "--all", fs::absolute(real.bundle)};
  std::ranges::copy(words_for(options.flags), std::back_inserter(words));
  if (options.resume) words.emplace_back("--resume");
  run_on_slurm(words, sharding, task.folder, task.installation.pool());
  return folders;
}

}  // namespace

Triage triage(const TriageOptions& options, Installation& installation) {
  const MinifyInput& input = options.input;
  if (options.merged.empty()) require_a_run(input, installation.settings());
  auto inputs = files_named(input.command, input.cwd);
  if (!input.file.empty()) inputs.emplace_back(input.file);
  Task task({.folder = options.folder,
             .inputs = std::move(inputs),
             .names = {kTriageLog, "results.json", "index.html"},
             .resume = options.resume},
            installation);
  const auto report = [&](const std::vector<fs::path>& folders, bool needs_all) {
    Triage found = gather(folders, options.folder, needs_all);
    write_reports(found, task.folder);
    return found;
  };
  if (!options.merged.empty()) return report(options.merged, true);
  const Observed real = make_real_run(input, task);
  task.begin();
  for (const auto* name : {"results.json", "index.html"}) task.folder.remove(name);
  if (options.sharding.on_slurm) return report(run_shards(options, real, task), true);
  try {
    TriageRun(options, real, task).run();
  } catch (const Interrupted&) {
    report({options.folder}, false);
    say(fmt::format("what has been found so far is in {}; --resume goes on from it",
                    (options.folder / "index.html").native()));
    throw;
  }
  return report({options.folder}, false);
}

}  // namespace fxr
