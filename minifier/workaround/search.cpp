#include "minifier/workaround/search.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/source/start.hpp"
#include "minifier/workaround/locations.hpp"
#include "minifier/workaround/tests.hpp"

namespace fxr {
namespace {

constexpr const char* kSecondFolder = "other/second";

/// What has been checked of a change, and what has not.
std::string account_of(const Tested& tested, bool on_call, std::optional<std::size_t> ops,
                       bool is_test) {
  const std::string whole = is_test ? "test" : "whole program";
  std::vector<std::string> sentences;
  if (const Json& found = tested.on_call.answer; on_call) {
    sentences.push_back(fmt::format(
        "Tested on the saved call, made {}: {}.", plural(found.value("calls", 1U), "time"),
        found.value("draws", false)
            ? "it draws random numbers, so it was only checked for errors and NaNs"
            : fmt::format("its results, {}arguments and state agree with those of the unchanged, "
                          "uncompiled call",
                          found.value("backward", false) ? "gradients, " : "")));
    if (tested.ops_compiled() == 0 && ops == 1U)
      sentences.emplace_back("Its one op is no longer compiled.");
    else if (ops && !found.value("exports", false))
      sentences.push_back(fmt::format("Of its {}, about {} still compile.", plural(*ops, "op"),
                                      std::min(*ops, tested.ops_compiled())));
  }
  if (tested.in_program) {
    sentences.push_back(fmt::format(
        "With it your {}, confined{}.",
        tested.in_program->answer.value("stopped", false) ? "program gets past its failure"
                                                          : whole + " passes",
        tested.in_program->answer.value("ops_run", 0U) > 0 ? ", and its graphs agree with eager"
                                                           : ""));
    if (const auto run = tested.in_program->answer.value("ops_run", 0U); !on_call && run > 0)
      sentences.push_back(fmt::format("They ran {}.", plural(run, "op")));
  } else {
    sentences.push_back(
        fmt::format("Your {} has not confirmed it, since {}.", whole, tested.unconfirmed));
  }
  return join(sentences, " ");
}

class WorkaroundSearch {
 public:
  WorkaroundSearch(const WorkaroundInput& input, Task& task)
      : input_(input),
        task_(task),
        found_(task.draft.workaround),
        bug_(input.reduced),
        tree_(input.snapshots, task.installation.workspace()),
        parser_(task.installation.python(), roots_of(input.run), task.installation.pool()),
        files_(parser_),
        tests_(input, tree_, parser_, task) {}

  void run() {
    locate();
    if (locations_->script.empty()) {
      found_.why_none = "none of the program's source is your own.";
      return;
    }
    if (try_cheap_changes() || (reduce_second_bug() && try_cheap_changes())) return;
    tests_.use_the_rest();
    if (poor_) return accept(*poor_);
    if (try_each(compile_otherwise(*locations_))) return;
    if (poor_) return accept(*poor_);
    found_.why_none =
        fmt::format("none of {} helped{}.", plural(found_.tried.size(), "change"),
                    tests_.has_run_out() ? " before --workaround-budget ran out. To go on, run it "
                                           "again with --resume and a larger one"
                                         : "");
  }

 private:
  void locate() {
    locations_.emplace(
        Locations{.files = files_, .cuda_graphs = input_.cuda_graphs && tests_.jobs().uses_gpu()});
    const Snapshot* call = tests_.replay() != nullptr
                               ? &tests_.replay()->call
                               : find_snapshot(input_.snapshots, bug_.snapshot);
    add_locations(
        {bug_, *parser_.parse(bug_.repro.script), tests_.survey(first_), input_.run, call, tree_},
        *locations_);
  }

  /// In the order of what they cost the user.
  bool try_cheap_changes() {
    const Locations& here = *locations_;
    const auto& part = bug_.diagnosis.part;
    const auto try_without = [&](std::string_view kind) {
      return part && part->kind == kind && try_each(do_without(*part, here));
    };
    const auto try_leaving = [&](const Amendments& changes) {
      return try_each(here.fullgraph ? without_fullgraph(changes, here) : changes);
    };
    const bool hangs = bug_.progress.verdict.outcome == Outcome::Timeout;
    // A test looks at more than values, so a copy may only keep its check from seeing the bug.
    const auto try_copies = [&] {
      return (input_.run.test.empty() || bug_.stage != "Dynamo") && try_each(copy_tensors(here));
    };
    // A change that has only uncovered another bug is no worse than those after it.
    const auto is_settled = [&] { return uncovering_ && first_.patched.empty(); };
    for (const std::function<bool()>& attempt : std::initializer_list<std::function<bool()>>{
             [&] { return may_mark() && try_each(mark_steps(here)); },
             [&] { return try_without("pass"); },
             [&] { return !hangs && try_settings(Setting::Reach::Narrow); },
             // With fullgraph=True, these keep the promise that leaving the graph gives up.
             [&] {
               return here.fullgraph && !hangs &&
                      (try_settings(Setting::Reach::Wide) || try_without("lowering") ||
                       try_copies());
             },
             [&] { return try_leaving(leave_with_expression(here)); },
             [&] { return !hangs && !here.fullgraph && try_settings(Setting::Reach::Wide); },
             [&] { return !here.fullgraph && try_without("lowering"); },
             [&] { return here.cuda_graphs && !here.fullgraph && try_copies(); },
             [&] { return try_leaving(leave_with_block(here)); },
             [&] { return !hangs && !here.fullgraph && !here.cuda_graphs && try_copies(); },
             [&] { return !hangs && try_settings(Setting::Reach::Heavy); }}) {
      if (attempt()) return true;
      if (is_settled()) break;
    }
    return false;
  }

  /// A mark can turn a stale read that raises into one that is silent.
  [[nodiscard]] bool may_mark() const {
    return std::ranges::all_of(
        bug_.fields.value("findings", Json::array()), [](const Json& finding) {
          return std::ranges::any_of(finding.at("remedies"), [](const Json& remedy) {
            return remedy.at("works") == true && remedy.at("marks_steps") == true;
          });
        });
  }

  /// The repro is far quicker to try, so only a setting that cures it is tested further.
  bool try_settings(Setting::Reach reach) {
    auto settings =
        known_settings(!one_of(bug_.stage, {"Dynamo", "export", ""}), tests_.jobs().uses_gpu());
    std::erase_if(settings, [&](const Setting& setting) { return setting.reach != reach; });
    auto probe = tests_.jobs().probe(saved_source(bug_.repro, task_.installation.workspace()),
                                     tests_.limit());
    while (!settings.empty()) {
      std::vector<Cure> cures;
      cures.reserve(settings.size());
      for (const Setting& setting : settings) cures.push_back(setting.cure());
      const auto cure = first_that_cures(cures, probe, [this] { return tests_.seconds_left(); });
      const auto at =
          cure ? std::ranges::find(settings, cure->first.name, &Setting::key) : settings.end();
      for (auto useless = settings.begin(); useless != at && tests_.seconds_left() > 0; ++useless)
        found_.tried.push_back(
            fmt::format("set {} = {} (on the repro)", useless->key, to_python(useless->value)));
      if (!cure) return false;
      if (try_each(change_setting(*at, *locations_))) return true;
      settings.erase(settings.begin(), at + 1);
    }
    return false;
  }

  /// Reduces the bug that a change has uncovered. Later changes are made on top of that one.
  bool reduce_second_bug() {
    if (!uncovering_ || poor_ || tests_.seconds_left() <= 0) return false;
    const ReadyChange& change = uncovering_->change;
    say(fmt::format("another bug may lie behind this one; reducing that too: {}",
                    uncovering_->why));
    Workspace& workspace = task_.installation.workspace();
    const SourceTree patched =
        tree_.with({change.patched.begin(), change.patched.end()}, workspace);
    Replay replay = *tests_.replay();
    replay.backward = replay.backward ||
                      (replay.call.grad && uncovering_->on_call.answer.value("in_backward", false));
    const auto script = workspace.new_folder("call") / "call.py";
    write_file(script, program_with(change.amendment, replay, patched));
    const Stopwatch clock;
    Result second = input_.reduce_another(script, kSecondFolder);
    tests_.add_time(clock.seconds());
    if (!second.reduced) return false;
    for (auto& origin : second.origins) origin.second = patched.as_in_host(origin.second);
    task_.draft.other_failures.emplace_back(kSecondFolder, second.progress.verdict);
    task_.draft.remark(fmt::format("A second bug lies behind this one. Its repro is `{}/repro.py`.",
                                   kSecondFolder));
    bug_ = std::move(second);
    first_ = change;
    tests_.expect(uncovering_->on_call);
    for (const auto& [path, copy] : first_.patched) files_.use_instead(path, copy);
    locate();
    return true;
  }

  [[nodiscard]] fs::path root_of(const Amendment& change) const {
    return root_for(change, tree_.root() + input_.run.cwd.native(), locations_->script);
  }

  [[nodiscard]] Amendment on_top_of_first(Amendment change) const {
    const Amendment& first = first_.amendment;
    if (first.files.empty()) return change;
    const auto kind = [](const Amendment& one) { return one.kind.empty() ? one.what : one.kind; };
    change.kind = kind(first) + ", and " + kind(change);
    change.what = first.what + ", and " + change.what;
    if (change.cost != first.cost) change.cost = first.cost + ", and " + change.cost;
    change.files.insert(first.files.begin(), first.files.end());
    change.opening.insert(change.opening.begin(), first.opening.begin(), first.opening.end());
    change.options.insert(first.options.begin(), first.options.end());
    change.guilty = first.guilty;
    return change;
  }

  ReadyChange prepare(const Amendment& alone) {
    const Amendment change = on_top_of_first(alone);
    return make_ready(change, root_of(change), parser_);
  }

  /// Returns whether one of them is good, and takes the first that is.
  bool try_each(const Amendments& changes) {
    using enum Tested::Is;
    const auto settles = [&](const Tested& tested) {
      if (tested.is == Good) {
        accept(tested);
        return true;
      }
      if (tested.is == Poor && (!poor_ || tested.ops_compiled() > poor_->ops_compiled()))
        poor_ = tested;
      if (tested.is == ShowsAnotherBug && !uncovering_) uncovering_ = tested;
      if (tested.is != Poor)
        found_.tried.push_back(tested.change.amendment.what +
                               (tested.why.empty() ? "" : " (" + tested.why + ")"));
      return false;
    };
    return tests_.run(
        changes, [this](const Amendment& change) { return prepare(change); }, settles);
  }

  /// For a line that a change has shown to be guilty. The ops of a graph know their own lines.
  void blame(const Place& place) {
    const SourceFile* file = input_.reduced.origins.empty() && input_.reduced.users_line.empty() &&
                                     first_.patched.empty()
                                 ? files_.find(place.file)
                                 : nullptr;
    if (file != nullptr && is_users_file(place.file))
      task_.draft.users_line = fmt::format("{}:{}: {}", tree_.as_in_host(place.file), place.line,
                                           file->line(place.line));
  }

  void accept(const Tested& tested) {
    const Amendment& change = tested.change.amendment;
    found_.patch = read_file(tested.change.folder / "patch");
    found_.what = change.what;
    found_.kind = change.kind.empty() ? change.what : change.kind;
    found_.cost = change.cost;
    found_.root = tree_.as_in_host(root_of(change));
    found_.tested_on_call = tested.on_call.answer.is_object();
    found_.tested_in_program = tested.in_program.has_value();
    found_.test = account_of(tested, found_.tested_on_call, tests_.ops(), !input_.run.test.empty());
    if (found_.tested_on_call && tests_.ops()) {
      found_.ops = tests_.ops();
      found_.ops_compiled = std::min(*found_.ops, tested.ops_compiled());
    }
    const bool is_comparable = found_.tested_on_call == (tests_.replay() != nullptr);
    const auto graphs =
        (found_.tested_on_call ? tested.on_call : *tested.in_program).answer.value("graphs", 0U);
    if (is_comparable && tests_.graphs() > 0 && graphs > tests_.graphs())
      found_.cost += fmt::format(", and {}", plural(graphs - tests_.graphs(), "more graph"));
    if (change.guilty) blame(*change.guilty);
  }

  const WorkaroundInput& input_;
  Task& task_;
  Workaround& found_;
  Result bug_;  ///< that is being got round
  SourceTree tree_;
  Parser parser_;
  SourceFiles files_;
  WorkaroundTests tests_;
  std::optional<Locations> locations_;
  std::optional<Tested> poor_;
  std::optional<Tested> uncovering_;
  ReadyChange first_;  ///< that gets round the first bug, once a second is being worked on
};

}  // namespace

Result find_workaround(const WorkaroundInput& input, Task& task) {
  Result& result = task.draft;
  const Result& reduced = input.reduced;
  result.users_line = line_to_blame(reduced, input.run.cwd);
  const Snapshot* call = find_snapshot(input.snapshots, reduced.snapshot);
  if (const HostProcess* process =
          input.run.find_process(call != nullptr ? call->process : input.run.process))
    result.rank = process->rank;
  if (task.settings.workaround_budget == 0.0 || !task.settings.reduce || !reduced.progress.verified)
    return task.take_draft();
  try {
    say("looking for a workaround; the repro is saved, so Ctrl-C loses nothing");
    result.progress.doing = "looking for a workaround";
    WorkaroundSearch(input, task).run();
  } catch (const Unavailable& cause) {
    result.workaround = {.why_none = fmt::format("none can be tested, since {}.", cause.what())};
  }
  return task.take_draft();
}

}  // namespace fxr
