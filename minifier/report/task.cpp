#include "minifier/report/task.hpp"

#include <fmt/format.h>

#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"
#include "minifier/explain/sanitizer.hpp"
#include "minifier/report/report.hpp"

namespace fxr {
namespace {

std::vector<std::string> names_written(std::vector<std::string> names) {
  names.insert(names.begin(),
               {"repro.py", "report.md", "case.yaml", kPatchName, "generated/kernel.cpp",
                "generated/kernel.py", "private/repro.py", kJournalName, kVariablesName});
  return names;
}

/// On few cores, a run of the repro would delay a short search by more than it is worth.
double early_after(const TaskOptions& options, const Installation& installation) {
  constexpr double kShortSearch = 20;
  if (!options.verifies_early) return INFINITY;
  return installation.has_spare_cores() ? 0 : kShortSearch;
}

}  // namespace

Task::Task(TaskOptions options, Installation& used)
    : installation(used),
      settings(used.settings()),
      folder(options.folder, names_written(options.names), options.inputs),
      options_(std::move(options)),
      rules{.journal = journal_,
            .filter = Filter(settings.match, settings.check_str),
            .time_limit = used.timeout(),
            .hang_limit = used.timeout(),
            .budget = settings.budget,
            .reduce = settings.reduce,
            .simplify = settings.simplify,
            .verifies_early_after = early_after(options_, used)} {
  if (!options_.test_command.empty()) {
    rules.judge =
        &judge_.emplace(options_.test_command, Environment{{"FXREDUCE_PYTHON", used.python()}},
                        used.pool(), used.width(), used.timeout());
  }
  has_status_ = !used.pool().on_tick;
  if (!has_status_) return;
  used.pool().on_tick = [this] {
    if (quiet_ || since_status_.seconds() < 0.2) return;
    since_status_ = {};
    show_status(status_line(draft.progress, rules));
  };
}

Task::~Task() {
  if (!has_status_) return;
  installation.pool().on_tick = nullptr;
  clear_status();
}

void Task::begin() {
  if (std::exchange(begun_, true)) return;
  folder.set_aside(resumes() ? std::set<std::string>{kJournalName, kVariablesName, "bundle"}
                             : std::set<std::string>{});
}

void Task::open_journal(const std::string& setup) {
  if (journal_.is_open()) return;
  const auto open = [&] {
    journal_.open(folder.path() / kJournalName,
                  fmt::format("{}, memory {} MiB{}{}", setup, installation.memory_limit() >> 20U,
                              judge_ ? ", test " : "", options_.test_command),
                  resumes());
  };
  // A journal that cannot be resumed is refused before anything has moved.
  if (resumes()) open();
  begin();
  if (!resumes()) open();
}

void Task::write_result(const Result& result, const fs::path& inside) {
  folder.write_repro(result.repro, inside);
  folder.write(inside / "report.md", render_report(result, result.repro));
  folder.write(inside / "case.yaml", case_text(result.as_case));
  for (const auto& [name, code] : result.diagnosis.kernels)
    folder.write(inside / "generated" / name, code);
}

void Task::remove_result(const fs::path& inside) {
  if (!folder.holds(inside / "repro.py")) return;
  folder.write_repro({}, inside);
  for (const auto* name : {"repro.py", "report.md", "case.yaml", "scenario.yaml", "generated"})
    folder.remove(inside / name);
}

void Task::write_files(const Result& result) {
  write_result(result, result.place());
  remove_result(result.progress.is_public ? kPrivateFolder : "");
  folder.remove(kEarlierResult);
}

void Task::write_other(const Result& result, const std::string& inside) {
  write_result(result, inside / result.place());
}

void Task::remove_files() {
  if (!std::exchange(shown_.reduced, false)) return;
  remove_result("");
  for (const auto* name : {kPrivateFolder, "aten", "other"}) folder.remove(name);
}

void Task::save(const Repro& repro) {
  draft.reduced = true;
  draft.repro = repro;
  draft.lines = code_lines(repro.script);
  if (!shows_draft_) {
    const bool is_better =
        draft.progress.verified && draft.progress.is_public && draft.lines <= shown_.lines;
    if (shown_.reduced && shown_.progress.verified && !is_better) return;
    // The files of an earlier step's repro are not about this one.
    remove_files();
    shows_draft_ = true;
  }
  write_files(shown_ = draft);
}

void Task::explain(Probe& probe, bool under_inductor, bool on_cpu, bool is_generated) {
  const double seconds =
      settings.reduce ? std::min(settings.explain_budget, rules.seconds_left()) : 0;
  if (seconds <= 0) return;
  draft.progress.doing = "finding what is at fault";
  Diagnosis& diagnosis = draft.diagnosis = {};
  folder.remove(draft.place() / "generated");
  diagnose({.verdict = draft.progress.verdict,
            .filter = rules.filter,
            .under_inductor = under_inductor,
            .under_trees = draft.stage == trees_backend().stage && !under_inductor,
            .steady = !draft.progress.rate,
            .vectorised = on_cpu && !installation.toolchain_facts().value("isa", "").empty(),
            .seconds = seconds,
            .notes = installation.workspace().new_folder("notes")},
           probe, diagnosis);
  if (diagnosis.needs_vector_kernels) add_once(draft.progress.variants, scalar_kernels().name);
  if (is_generated)
    diagnosis.sanitizer = ask_sanitizer(draft.repro, draft.progress.verdict, installation);
}

void Task::keep_other_failure(const Verdict& verdict, const std::function<Repro()>& repro,
                              bool is_source) {
  constexpr std::size_t kMostKept = 10;
  // A candidate has a shorter time limit than the user's, so running into it proves nothing.
  // Where eager is under test, a malformed candidate raises too.
  if (verdict.outcome == Outcome::Timeout ||
      (verdict.outcome == Outcome::Exception && verdict.phase == "eager") ||
      Target(draft.progress.verdict).hit_by(verdict))
    return;
  const auto name =
      fmt::format("{}other/{}-{}", is_source ? "private/" : "", to_string(verdict.outcome),
                  digest(without_site(verdict.signature)).substr(0, 8));
  auto& kept = draft.other_failures;
  if (kept.size() >= kMostKept ||
      std::ranges::any_of(kept, [&](const auto& other) { return other.first == name; }))
    return;
  folder.write_repro(repro(), name);
  kept.emplace_back(name, verdict);
}

NewCase Task::case_for_result(Case::Kind kind, double hang_limit) const {
  const Verdict& verdict = draft.progress.verdict;
  NewCase fresh{.kind = kind,
                .expect = {.torch = ">=" + release_of(draft.facts.value("torch", "")),
                           .outcome = std::string(to_string(verdict.outcome)),
                           .signatures = {verdict.signature}}};
  if (verdict.outcome == Outcome::Timeout)
    fresh.settings.emplace_back("timeout", fmt::format("{}", hang_limit));
  if (verdict.outcome == Outcome::Oom)
    fresh.settings.emplace_back("memory", fmt::format("{}M", installation.memory_limit() >> 20U));
  return fresh;
}

Result Task::take_draft() {
  shows_draft_ = false;
  return std::exchange(draft, {});
}

void Task::publish(const Result& result) {
  if (!result.reduced || result.repro.script != shown_.repro.script) remove_files();
  shown_ = result;
  if (!result.reduced) return;
  write_files(result);
  if (!result.workaround.patch.empty()) folder.write(kPatchName, result.workaround.patch);
}

Result Task::finish(Result result) {
  result.trials = journal_.trials();
  result.seconds = rules.clock.seconds();
  publish(result);
  if (result.reduced) return result;
  if (judge_ && !judge_->complaint().empty()) result.notes.push_back(judge_->complaint());
  for (const fs::path inside : {"", kEarlierResult}) {
    if (folder.holds(inside / "repro.py")) {
      result.notes.push_back(fmt::format("{} is the result of an earlier run.",
                                         (folder.path() / inside / "repro.py").string()));
    }
  }
  return result;
}

}  // namespace fxr
