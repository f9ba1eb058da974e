#include "minifier/workaround/search.hpp"

#include <fmt/format.h>

#include <deque>

#include "harness/base/text.hpp"
#include "minifier/source/jobs.hpp"
#include "minifier/source/start.hpp"
#include "minifier/workaround/scene.hpp"

namespace fxr {
namespace {

class WorkaroundSearch {
 public:
  WorkaroundSearch(const ProgramEnd& end, bool cuda_graphs, Task& task)
      : end_(end),
        task_(task),
        result_(task.result),
        found_(task.result.workaround),
        invocation_(invocation_of(end)),
        parser_(task.installation.python(), {invocation_.root}, task.installation.pool()),
        files_(parser_),
        program_{running_text(invocation_, end)},
        jobs_(*parser_.parse(starting_text(invocation_, end, parser_)), end, task.installation),
        scene_{.files = files_,
               .script = invocation_.file,
               .cuda_graphs = cuda_graphs && jobs_.uses_gpu()} {}

  void run() {
    if (!look_at_program()) return;
    const auto& part = result_.diagnosis.part;
    const auto try_without = [&](std::string_view kind) {
      return part && part->kind == kind && try_each(do_without(*part, scene_));
    };
    // A fallback needs a private function of Inductor, so leaving the graph comes before it.
    const bool works =
        try_without("pass") || try_settings(false) || try_each(leave_the_graph(scene_)) ||
        try_without("lowering") || try_each(hangs() ? Amendments{} : copy_tensors(scene_)) ||
        try_each(may_mark() ? mark_steps(scene_) : Amendments{}) || try_settings(true);
    // These nearly always work, so they get their turn however late it is.
    budget_ = std::max(budget_, clock_.seconds() + limit_);
    if (works || try_each(compile_otherwise(scene_))) return;
    found_.why_none =
        fmt::format("none of {} helped{}{}.", plural(found_.tried.size(), "change"),
                    ran_out_ ? " before --workaround-budget ran out" : "",
                    scene_.fullgraph ? ", and fullgraph=True rules out a graph break" : "");
  }

 private:
  struct Attempt {
    Amendment change;
    fs::path folder;  ///< with the changed copies and their patch
    SourceRequest request;
    Ticket ticket = 0;
  };

  [[nodiscard]] bool hangs() const { return result_.standing.verdict.outcome == Outcome::Timeout; }
  [[nodiscard]] double seconds_left() const { return budget_ - clock_.seconds(); }

  /// A mark can turn a stale read that raises into one that is silent.
  [[nodiscard]] bool may_mark() const {
    return std::ranges::all_of(
        result_.fields.value("findings", Json::array()), [](const Json& finding) {
          return std::ranges::any_of(finding.at("remedies"), [](const Json& remedy) {
            return remedy.at("works") == true &&
                   remedy.at("advice").get<std::string>().starts_with("Mark");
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
    const double long_enough = task_.rules.time_limit + 2 * task_.rules.clock.seconds();
    std::optional<Ticket> control;
    if (!hangs()) control = jobs_.start(program_, whole_run(), long_enough);
    const auto survey = jobs_.run(
        program_, {.purpose = SourceRequest::Purpose::Survey, .backend = "eager", .whole = true},
        long_enough);
    Verdict& failure = failure_ =
        control ? jobs_.wait({&*control, 1}).second.verdict : end_.verdict;
    for (; !failure.failed() && runs_needed_ < (result_.standing.rate ? kRuns : 1); ++runs_needed_)
      failure = jobs_.run(program_, whole_run(), long_enough).verdict;
    if (result_.standing.rate)
      runs_needed_ = std::max(3 * runs_needed_, verifying_runs(*result_.standing.rate));
    if (!failure.failed()) {
      found_.why_none =
          "the whole program does not fail when it runs confined, so no change to it can be "
          "tested.";
      return false;
    }
    const auto text = read_head(survey.folder / "found.json", kMaxTextBytes);
    const Json found = text.empty() ? Json::object() : Json::parse(text);
    survey_scene(result_, task_.saved().script, found, end_, scene_);
    if (scene_.script.empty()) {
      found_.why_none = "none of the program's source is your own.";
      return false;
    }
    if (!scene_.guilty.empty()) blame(scene_.guilty[0]);
    only_exports_ = found.value("only_exports", false);
    if (survey.verdict.outcome == Outcome::Pass && survey.answer.is_number())
      graphs_ = survey.answer;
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
    ProgramProbe probe(saved_source(task_.saved(), task_.folder.path()), jobs_, limit_);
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
      if (try_each(change_setting(*at, scene_))) return true;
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
        holds_all(end_.cwd) ? fs::weakly_canonical(end_.cwd) : scene_.script.parent_path();
    while (!holds_all(root)) root = root.parent_path();
    return root;
  }

  Attempt begin(const Amendment& change) {
    Json edits = Json::array();
    for (const auto& [path, text] : change.files)
      edits.push_back(
          {{"file", path}, {"name", path.lexically_relative(root_of(change))}, {"text", text}});
    Attempt attempt{change, parser_.write_edits(edits), whole_run()};
    for (const auto& entry : change.files)
      attempt.request.patched.emplace(
          entry.first, attempt.folder / fmt::format("{}.py", attempt.request.patched.size()));
    attempt.ticket = jobs_.start(program_, attempt.request, limit_);
    return attempt;
  }

  /// Returns whether one of them works. Later ones run ahead, but the first to work is taken.
  bool try_each(const Amendments& changes) {
    std::deque<Attempt> running;
    bool works = false;
    for (std::size_t next = 0; !works && (next < changes.size() || !running.empty());
         running.pop_front()) {
      while (next < changes.size() && running.size() < jobs_.width() && seconds_left() > 0)
        running.push_back(begin(changes[next++]));
      ran_out_ |= running.empty();
      if (running.empty()) break;
      works = judge(running.front());
    }
    for (const Attempt& attempt : running) jobs_.cancel(attempt.ticket);
    return works;
  }

  bool judge(Attempt& attempt) {
    result_.standing.doing = "trying to " + attempt.change.what;
    auto finished = jobs_.wait({&attempt.ticket, 1}).second;
    const auto graphs = finished.answer.is_number() ? finished.answer.get<std::size_t>() : 0;
    const bool compiles = graphs > 0 || only_exports_;
    while (compiles && finished.verdict.outcome == Outcome::Pass &&
           ++attempt.request.seed < runs_needed_)
      finished = jobs_.run(program_, attempt.request, limit_);
    if (finished.verdict.outcome != Outcome::Pass || !compiles) {
      const Verdict& verdict = finished.verdict;
      const auto why = verdict.outcome == Outcome::Pass ? "nothing is compiled then"
                                                        : shorten(verdict.summary(), 100);
      found_.tried.push_back(attempt.change.what +
                             (same_failure(verdict, failure_) ? "" : " (" + why + ")"));
      return false;
    }
    accept(attempt, graphs);
    return true;
  }

  /// The ops of a graph know their own lines.
  void blame(const Place& place) {
    const SourceFile* file = result_.origins.empty() ? files_.find(place.file) : nullptr;
    if (file != nullptr && is_users_file(place.file))
      result_.users_line =
          fmt::format("{}:{}: {}", place.file.native(), place.line, file->line(place.line));
  }

  void accept(const Attempt& attempt, std::size_t graphs) {
    const Amendment& change = attempt.change;
    found_.patch = read_file(attempt.folder / "patch");
    found_.what = change.what;
    found_.cost = change.cost;
    found_.root = root_of(change);
    if (graphs_ > 0 && graphs > graphs_)
      found_.cost += fmt::format(", and {}", plural(graphs - graphs_, "more graph"));
    if (change.guilty) blame(*change.guilty);
    task_.folder.write(kPatchName, found_.patch);
  }

  const ProgramEnd& end_;
  Task& task_;
  Result& result_;
  Workaround& found_;
  Invocation invocation_;
  Parser parser_;
  SourceFiles files_;
  Source program_;
  ProgramJobs jobs_;
  Scene scene_;
  Verdict failure_;  ///< of the program as it stands
  Stopwatch clock_;
  double budget_ = 0;
  double limit_ = 0;        ///< for one run
  int runs_needed_ = 1;     ///< to believe that a change works
  std::size_t graphs_ = 0;  ///< that the program has as it stands; 0 if that is not known
  bool only_exports_ = false;
  bool ran_out_ = false;
};

}  // namespace

void find_workaround(const ProgramEnd& end, bool cuda_graphs, Task& task) {
  Result& result = task.result;
  result.users_line = line_to_blame(result, end);
  if (end.env.contains("RANK")) result.rank = end.env.at("RANK");
  if (task.settings.workaround_budget == 0.0 || !task.settings.reduce || task.rules.out_of_time() ||
      !result.standing.verified)
    return;
  say("looking for a workaround; the repro is saved, so Ctrl-C loses nothing");
  result.standing.doing = "looking for a workaround";
  try {
    WorkaroundSearch(end, cuda_graphs, task).run();
  } catch (const Unavailable& cause) {
    result.workaround.why_none = fmt::format("none can be tested, since {}.", cause.what());
  }
}

}  // namespace fxr
