#include "minifier/workaround/search.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/run_in_order.hpp"
#include "minifier/source/program.hpp"
#include "minifier/workaround/locations.hpp"

namespace fxr {
namespace {

class WorkaroundSearch {
 public:
  WorkaroundSearch(const Result& reduced, const ProgramRun& end, bool cuda_graphs, Task& task)
      : end_(end),
        task_(task),
        result_(reduced),
        found_(task.draft.workaround),
        invocation_(invocation_of(end)),
        parser_(task.installation.python(), invocation_.roots, task.installation.pool()),
        files_(parser_),
        program_{.text = running_text(invocation_, end), .has_variables = true},
        jobs_(parser_.parse(starting_text(invocation_, end, parser_)), end, parser_,
              task.installation),
        locations_{.files = files_,
                   .script = invocation_.file,
                   .cuda_graphs = cuda_graphs && jobs_.uses_gpu()} {}

  void run() {
    if (!look_at_program()) return;
    const auto& part = result_.diagnosis.part;
    const auto try_without = [&](std::string_view kind) {
      return part && part->kind == kind && try_each(do_without(*part, locations_));
    };
    // A fallback needs a private function of Inductor, so leaving the graph comes before it.
    const bool found =
        try_without("pass") || try_settings(false) || try_each(leave_the_graph(locations_)) ||
        try_without("lowering") || try_each(hangs() ? Amendments{} : copy_tensors(locations_)) ||
        try_each(may_mark() ? mark_steps(locations_) : Amendments{}) || try_settings(true);
    // These nearly always work, so they get their turn however late it is.
    budget_ = std::max(budget_, clock_.seconds() + limit_);
    if (found || try_each(compile_otherwise(locations_))) return;
    found_.why_none =
        fmt::format("none of {} helped{}{}.", plural(found_.tried.size(), "change"),
                    ran_out_ ? " before --workaround-budget ran out" : "",
                    locations_.fullgraph ? ", and fullgraph=True rules out a graph break" : "");
  }

 private:
  struct Test {
    Amendment change;
    fs::path folder;  ///< with the changed copies and their patch
    SourceRequest request;
  };

  [[nodiscard]] bool hangs() const { return result_.progress.verdict.outcome == Outcome::Timeout; }
  [[nodiscard]] double seconds_left() const { return budget_ - clock_.seconds(); }

  /// A mark can turn a stale read that raises into one that is silent.
  [[nodiscard]] bool may_mark() const {
    return std::ranges::all_of(
        result_.fields.value("findings", Json::array()), [](const Json& finding) {
          return std::ranges::any_of(finding.at("remedies"), [](const Json& remedy) {
            return remedy.at("works") == true && remedy.at("marks_steps") == true;
          });
        });
  }

  [[nodiscard]] SourceRequest whole_run() const {
    return {.whole = true,
            .guard_memory = result_.fields.value("guard_memory", false),
            .tolerance = task_.settings.tolerance.value_or(Accuracy{}.tolerance)};
  }

  /// A change proves nothing unless the program fails without it in the same test.
  bool look_at_program() {
    constexpr double kLeastSeconds = 120;
    constexpr int kRuns = 8;
    const double long_enough =
        task_.rules.time_limit + 2 * std::max(end_.seconds(), task_.rules.clock.seconds());
    std::optional<Ticket> control;
    if (!hangs()) control = jobs_.start(program_, whole_run(), long_enough);
    const auto survey = jobs_.run(
        program_, {.purpose = SourceRequest::Purpose::Survey, .backend = "eager", .whole = true},
        long_enough);
    Verdict& failure = failure_ = control ? jobs_.wait({&*control, 1}).second : end_.verdict;
    for (; !failure.failed() && runs_needed_ < (result_.progress.rate ? kRuns : 1); ++runs_needed_)
      failure = jobs_.run(program_, whole_run(), long_enough).verdict;
    if (result_.progress.rate)
      runs_needed_ = std::max(3 * runs_needed_, verifying_runs(*result_.progress.rate));
    if (!failure.failed()) {
      found_.why_none =
          "the whole program does not fail when it runs confined, so no change to it can be "
          "tested.";
      return false;
    }
    // Comparing each call, and guard pages, bring out what the real run did not notice.
    const bool is_the_bug = failure.outcome == Outcome::Mismatch || failure.is_memory_fault() ||
                            same_failure(end_.verdict, failure, Match::Cause) ||
                            same_failure(result_.progress.verdict, failure, Match::Cause);
    if (!is_the_bug) throw Unavailable("confined, the whole program gives " + failure.summary());
    const Json found = survey.found();
    add_locations(result_, result_.repro.script, found, end_, locations_);
    if (locations_.script.empty()) {
      found_.why_none = "none of the program's source is your own.";
      return false;
    }
    if (!locations_.guilty.empty()) blame(locations_.guilty[0]);
    only_exports_ = found.value("only_exports", false);
    if (survey.verdict.outcome == Outcome::Pass) graphs_ = survey.verdict.graphs;
    // A program that works runs for longer than one that fails.
    const double one_run = survey.verdict.seconds + (hangs() ? 0 : failure.seconds);
    limit_ = hangs() ? task_.rules.hang_limit + survey.verdict.seconds
                     : std::max(kLeastSeconds / 2, 5 * one_run);
    budget_ = clock_.seconds() +
              task_.settings.workaround_budget.value_or(std::max(kLeastSeconds, kRuns * one_run));
    return true;
  }

  /// The repro is far quicker to try, so only a setting that cures it is tried on the program.
  bool try_settings(bool heavy) {
    if (hangs()) return false;
    auto settings =
        known_settings(!one_of(result_.stage, {"Dynamo", "export", ""}), jobs_.uses_gpu());
    std::erase_if(settings, [&](const Setting& setting) { return setting.is_heavy != heavy; });
    auto probe = jobs_.probe(saved_source(result_.repro, task_.folder.path()), limit_);
    while (!settings.empty()) {
      std::vector<Cure> cures;
      cures.reserve(settings.size());
      for (const Setting& setting : settings) cures.push_back(setting.cure());
      const auto cure = first_that_cures(cures, probe, [this] { return seconds_left(); });
      const auto at =
          cure ? std::ranges::find(settings, cure->first.name, &Setting::key) : settings.end();
      for (auto useless = settings.begin(); useless != at && seconds_left() > 0; ++useless)
        found_.tried.push_back(
            fmt::format("set {} = {} (on the repro)", useless->key, to_python(useless->value)));
      if (!cure) return false;
      if (try_each(change_setting(*at, locations_))) return true;
      settings.erase(settings.begin(), at + 1);
    }
    return false;
  }

  /// The folder that all the changed files lie in: where the program was started, if that will do.
  [[nodiscard]] fs::path root_of(const Amendment& change) const {
    const auto holds_all = [&](const fs::path& folder) {
      return std::ranges::all_of(change.files,
                                 [&](const auto& entry) { return lies_in(entry.first, folder); });
    };
    fs::path root =
        holds_all(end_.cwd) ? fs::weakly_canonical(end_.cwd) : locations_.script.parent_path();
    while (!holds_all(root)) root = root.parent_path();
    return root;
  }

  Test prepare(const Amendment& change) {
    Json edits = Json::array();
    for (const auto& [path, text] : change.files)
      edits.push_back(
          {{"file", path}, {"name", path.lexically_relative(root_of(change))}, {"text", text}});
    Test test{change, parser_.write_edits(edits), whole_run()};
    for (const auto& entry : change.files)
      test.request.patched.emplace(entry.first,
                                   test.folder / fmt::format("{}.py", test.request.patched.size()));
    return test;
  }

  [[nodiscard]] bool works(const Verdict& verdict) const {
    return verdict.outcome == Outcome::Pass && (verdict.graphs > 0 || only_exports_);
  }

  /// Returns whether one of them works, and takes the first that does.
  bool try_each(const Amendments& changes) {
    std::map<std::size_t, Test> tests;
    const auto start = [&](std::size_t at) -> std::optional<Ticket> {
      ran_out_ |= seconds_left() <= 0;
      if (seconds_left() <= 0) return std::nullopt;
      task_.draft.progress.doing = "trying to " + changes[at].what;
      return jobs_.start(program_, tests.emplace(at, prepare(changes[at])).first->second.request,
                         limit_);
    };
    const auto after_trial = [&](std::size_t at, const Verdict& verdict) -> AfterTrial {
      SourceRequest& request = tests.at(at).request;
      if (!works(verdict) || ++request.seed >= runs_needed_) return {.may_settle = works(verdict)};
      return {.another = jobs_.start(program_, request, limit_)};
    };
    const auto settles = [&](std::size_t at, const Verdict& verdict) {
      works(verdict) ? accept(tests.at(at), verdict.graphs) : turn_down(changes[at], verdict);
      return works(verdict);
    };
    return run_in_order(jobs_, {changes.size(), start, settles, after_trial}).has_value();
  }

  void turn_down(const Amendment& change, const Verdict& verdict) {
    if (verdict.outcome == Outcome::Unsupported) throw Unavailable(verdict.message);
    if (same_failure(failure_, verdict)) return found_.tried.push_back(change.what);
    // What stops the program without the compiler too says nothing about the change.
    if (verdict.failed() && !is_from_compiler(verdict) && verdict.outcome != Outcome::Mismatch) {
      if (!uncompiled_)
        uncompiled_ =
            jobs_.run(program_, {.backend = SourceRequest::kUncompiled, .whole = true}, limit_)
                .verdict;
      if (same_failure(*uncompiled_, verdict))
        throw Unavailable(
            "confined, the program does not reach its end even uncompiled: it gives " +
            verdict.summary());
    }
    found_.tried.push_back(fmt::format("{} ({})", change.what,
                                       verdict.outcome == Outcome::Pass
                                           ? "nothing is compiled then"
                                           : shorten(verdict.summary(), 100)));
  }

  /// The ops of a graph know their own lines.
  void blame(const Place& place) {
    const SourceFile* file = result_.origins.empty() ? files_.find(place.file) : nullptr;
    if (file != nullptr && is_users_file(place.file))
      task_.draft.users_line =
          fmt::format("{}:{}: {}", place.file.native(), place.line, file->line(place.line));
  }

  void accept(const Test& test, std::size_t graphs) {
    const Amendment& change = test.change;
    found_.patch = read_file(test.folder / "patch");
    found_.what = change.what;
    found_.cost = change.cost;
    found_.root = root_of(change);
    if (graphs_ > 0 && graphs > graphs_)
      found_.cost += fmt::format(", and {}", plural(graphs - graphs_, "more graph"));
    if (change.guilty) blame(*change.guilty);
  }

  const ProgramRun& end_;
  Task& task_;
  const Result& result_;
  Workaround& found_;
  Invocation invocation_;
  Parser parser_;
  SourceFiles files_;
  Source program_;
  ProgramJobs jobs_;
  Locations locations_;
  Verdict failure_;  ///< of the program as it stands
  std::optional<Verdict> uncompiled_;
  Stopwatch clock_;
  double budget_ = 0;
  double limit_ = 0;        ///< for one run
  int runs_needed_ = 1;     ///< to believe that a change works
  std::size_t graphs_ = 0;  ///< that the program has as it stands; 0 if that is not known
  bool only_exports_ = false;
  bool ran_out_ = false;
};

}  // namespace

Result find_workaround(const Result& reduced, const ProgramRun& end, bool cuda_graphs, Task& task) {
  Result& result = task.draft;
  result.users_line = line_to_blame(reduced, end);
  if (end.env.contains("RANK")) result.rank = end.env.at("RANK");
  if (task.settings.workaround_budget == 0.0 || !task.settings.reduce || task.rules.out_of_time() ||
      !reduced.progress.verified)
    return task.take_draft();
  try {
    if (end.interrupted) throw Unavailable("the program was interrupted, and may never end");
    say("looking for a workaround; the repro is saved, so Ctrl-C loses nothing");
    result.progress.doing = "looking for a workaround";
    WorkaroundSearch(reduced, end, cuda_graphs, task).run();
  } catch (const Unavailable& cause) {
    result.workaround = {.why_none = fmt::format("none can be tested, since {}.", cause.what())};
  }
  return task.take_draft();
}

}  // namespace fxr
