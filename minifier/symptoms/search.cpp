#include "minifier/symptoms/search.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/verdict/run_in_order.hpp"
#include "minifier/symptoms/listing.hpp"
#include "minifier/workaround/libraries.hpp"
#include "minifier/workaround/locations.hpp"

namespace fxr {
namespace {

bool is_setting(const Fix& fix) { return fix.change.files.empty(); }

/// Each rewrite holds the text that those before it have left.
Amendment combined(const Fixes& fixes) {
  Amendment all;
  std::vector<std::string> whats;
  std::vector<std::string> kinds;
  std::vector<std::string> costs;
  for (const Fix& fix : fixes) {
    const Amendment& one = fix.change;
    whats.push_back(one.what);
    add_once(kinds, one.kind.empty() ? one.what : one.kind);
    if (one.cost != "none") add_once(costs, one.cost);
    for (const auto& [path, text] : one.files) all.files[path] = text;
    for (const auto& statement : one.opening) add_once(all.opening, statement);
    all.options.insert(one.options.begin(), one.options.end());
  }
  all.what = join(whats, "; ");
  all.kind = join(kinds, "; ");
  all.cost = costs.empty() ? "none" : join(costs, "; ");
  return all;
}

/// Takes one fix after another, for as long as one removes something. A function that Dynamo has
/// given up hides what lies further on, so each may bring out new occurrences.
class FixSearch {
 public:
  FixSearch(const FixInput& input, Locations& locations, const SourceTree& tree, Parser& parser,
            Task& task)
      : input_(input),
        locations_(locations),
        tree_(tree),
        parser_(parser),
        task_(task),
        trials_(input, tree, parser, task),
        now_(trials_.quickly_before) {}

  void run() {
    while (take_one()) {
    }
    const bool has_run_out = trials_.seconds_left() <= 0;
    // With no break left, a program that asks for one graph can have it.
    if (now_.places_with(kGraphBreaks.name) == 0) trials_.allows_breaks = false;
    drop_idle_settings();
    // Inductor may fail on a change, or be slower with it.
    for (; !taken_.empty(); taken_.pop_back()) {
      if (offer()) return;
      if (trials_.seconds_left() <= 0) break;
    }
    task_.draft.workaround.why_none =
        fmt::format("none of {} helped{}.", plural(task_.draft.workaround.tried.size(), "change"),
                    has_run_out ? " before --workaround-budget ran out" : "");
    task_.draft.fields["before"] = encode(trials_.before);
    note_what_is_left(trials_.before);
  }

 private:
  [[nodiscard]] fs::path root_of(const Amendment& change) const {
    return root_for(change, tree_.root() + input_.run.cwd.native(), locations_.script);
  }

  /// Settings stay out of the files until the end, so that they can be dropped and move no line.
  /// So do the statements that edit a library.
  ReadyChange ready(const Fixes& fixes, const Fix::Files& instead = {}) {
    Amendment change = combined(fixes);
    for (const auto& [path, text] : instead) change.files[path] = text;
    for (const auto& [path, text] : std::exchange(change.files, {})) {
      if (is_users_file(path)) {
        change.files[path] = text;
        continue;
      }
      for (const auto& statement : statements_that_edit(path, *installed_.find(path), text))
        add_once(change.opening, statement);
    }
    const auto root = root_of(change);
    return make_ready(std::move(change), root, parser_);
  }

  [[nodiscard]] Fixes with(const Fix& fix) const {
    Fixes all = taken_;
    all.push_back(fix);
    return all;
  }

  /// In the order of their symptoms' lists, but what loses something comes last.
  Fixes candidates() {
    Fixes all;
    std::set<std::string> seen = tried_;
    for (const Fix& fix : taken_) seen.insert(fix.change.what);
    for (const Occurrence& one : now_.occurrences) {
      // One recompile is by design, and not worth a change unless it is all that was asked about.
      const bool is_asked =
          one.symptom == input_.occurrence.symptom && input_.occurrence.count == 1;
      if (!is_telling(one) && !is_asked) continue;
      for (Fix& fix : find_symptom(one.symptom)->fixes(one, locations_)) {
        if (seen.insert(fix.change.what).second) all.push_back(with_torch(std::move(fix)));
      }
    }
    std::ranges::stable_sort(all, {}, &Fix::loses);
    return all;
  }

  Fix with_torch(Fix fix) {
    const auto import = [this](Fix::Files& files) {
      files = importing_torch({{"", "", files}}, locations_)[0].files;
    };
    import(fix.change.files);
    if (fix.other_branch) import(fix.other_branch->after);
    return fix;
  }

  /// Whether the graph breaks in the very lines that a rewrite has made.
  bool breaks_in_new_code(const Fix& fix, const Figures& figures) {
    return std::ranges::any_of(figures.occurrences, [&](const Occurrence& one) {
      const Frame* own = users_frame(one.stack);
      const auto path = own == nullptr ? "" : fs::weakly_canonical(own->file);
      return fix.change.files.contains(path) && one.variable.empty() &&
             !contains(locations_.files.find(path)->tree().text, own->code);
    });
  }

  /// Nothing if it is taken. Otherwise why not, which is empty if it simply does not help.
  std::optional<std::string> refusal(const Fix& fix, const Figures& figures) {
    const bool helps = figures.improves_on(now_) && !breaks_in_new_code(fix, figures);
    if (figures.run.outcome == Outcome::Pass && !helps) return "";
    auto why = trials_.why_wrong(figures);
    if (why.empty() && fix.other_branch) {
      const auto& [before, after, raises] = *fix.other_branch;
      why = trials_.why_other_branch_is_wrong(ready(taken_, before), ready(taken_, after), raises);
    }
    return why.empty() ? std::nullopt : std::optional(why);
  }

  bool take_one() {
    const Fixes all = candidates();
    const auto start = [&](std::size_t at) -> std::optional<Ticket> {
      if (trials_.seconds_left() <= 0) return std::nullopt;
      task_.draft.progress.doing = "trying to " + all[at].change.what;
      return trials_.start_quickly(ready(with(all[at])));
    };
    const auto settles = [&](std::size_t at, const Verdict& verdict) {
      Figures figures(verdict);
      const auto& what = *tried_.insert(all[at].change.what).first;
      const auto why = refusal(all[at], figures);
      if (why)
        add_once(task_.draft.workaround.tried, what + (why->empty() ? "" : " (" + *why + ")"));
      if (!why) take(all[at], std::move(figures));
      return !why;
    };
    return run_in_order(trials_.jobs(), {all.size(), start, settles}).has_value();
  }

  void take(const Fix& fix, Figures figures) {
    taken_.push_back(fix);
    for (const auto& [path, copy] : make_ready(fix.change, "/", parser_).patched)
      locations_.files.use_instead(path, copy);
    // What did not help may do so with an occurrence that has only now come out.
    if (now_.improves_on(figures) || figures.ops_run > 2 * now_.ops_run) tried_.clear();
    now_ = std::move(figures);
  }

  void drop_idle_settings() {
    for (std::size_t at = 0; at + 1 < taken_.size() && trials_.seconds_left() > 0;) {
      Fixes fewer = taken_;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(at));
      const Figures without = is_setting(taken_[at]) ? trials_.measure_quickly(ready(fewer)) : now_;
      if (is_setting(taken_[at]) && trials_.why_wrong(without).empty() &&
          now_.gains_nothing_over(without))
        taken_ = std::move(fewer);
      else
        ++at;
    }
  }

  /// The patch itself, with its settings at the start of the script.
  ReadyChange whole_patch() {
    Fixes all = taken_;
    if (trials_.allows_breaks) {
      for (Amendment& change : allowing_breaks(locations_)) all.push_back({std::move(change)});
    }
    ReadyChange rewritten = ready(all);
    if (rewritten.amendment.opening.empty()) return rewritten;
    const fs::path& script = locations_.script;
    const SourceFile file(parser_.verbatim(
        rewritten.patched.contains(script) ? fs::path(rewritten.patched.at(script)) : script));
    return ready(all, {{script, file.with_opening(rewritten.amendment.opening)}});
  }

  bool offer() {
    task_.draft.progress.doing = "measuring the patch";
    // Its lines are then still those of the user's script, but for the rewrites.
    Figures after = trials_.measure(ready(taken_));
    const ReadyChange patch = whole_patch();
    const bool gains = after.improves_on(trials_.before, input_.occurrence.symptom) &&
                       !after.gains_nothing_over(trials_.before);
    auto why =
        after.run.failed() || gains ? trials_.why_not_offered(patch, after) : "it gains nothing";
    if (why.empty()) why = trials_.why_not_as_written(patch);
    if (!why.empty()) {
      add_once(task_.draft.workaround.tried, patch.amendment.what + " (" + why + ")");
      return false;
    }
    describe(patch, after);
    return true;
  }

  void describe(const ReadyChange& patch, const Figures& after) {
    const Amendment& change = patch.amendment;
    const bool has_branch =
        std::ranges::any_of(taken_, [](const Fix& one) { return one.other_branch.has_value(); });
    Workaround& found = task_.draft.workaround;
    found.patch = read_file(patch.folder / "patch");
    found.what = change.what;
    found.kind = change.kind;
    found.cost = change.cost;
    found.root = tree_.as_in_host(root_of(change));
    found.tested_on_call = trials_.why_not_on_call.empty();
    found.tested_in_program = trials_.in_program;
    found.test = fmt::format(
        "With it {} computes what it does unchanged and uncompiled{}.{}\n{}",
        trials_.in_program ? "your program, confined," : "the saved call",
        has_branch ? ", whichever side of each rewritten branch is taken" : "",
        trials_.why_not_on_call.empty()
            ? " The saved call's results, gradients and state agree too."
            : " The saved call could not be tested, since " + trials_.why_not_on_call + ".",
        before_and_after(trials_.before, after));
    task_.draft.fields.update({{"before", encode(trials_.before)}, {"after_patch", encode(after)}});
    note_what_is_left(after);
  }

  void note_what_is_left(const Figures& figures) {
    constexpr std::size_t kMostListed = 30;
    auto left = figures.occurrences;
    std::erase_if(left, std::not_fn(is_telling));
    if (!left.empty())
      task_.draft.notes.push_back("These are left:\n" +
                                  tree_.as_in_host(listed(left, kMostListed)));
  }

  const FixInput& input_;
  Locations& locations_;
  const SourceTree& tree_;
  Parser& parser_;
  Task& task_;
  SourceFiles installed_{parser_};  ///< with no change taken
  FixTrials trials_;
  Figures now_;  ///< with what has been taken
  Fixes taken_;
  std::set<std::string> tried_;
};

void add_own_files(const FixInput& input, const SourceTree& tree, Locations& locations) {
  const auto add = [&](const fs::path& file) {
    const auto path = tree.here(fs::weakly_canonical(file));
    if (is_users_file(path) && std::ranges::count(locations.own, path) == 0)
      locations.own.push_back(path);
  };
  add(script_of(input.run));
  for (const Frame& frame : input.occurrence.callers) add(frame.file);
  for (const Snapshot& snapshot : input.snapshots) {
    for (const auto& source : snapshot.sources) add(source.first);
  }
  if (!locations.own.empty()) locations.script = locations.own.front();
}

}  // namespace

Result find_fixes(const FixInput& input, Task& task) {
  Result& result = task.draft;
  const SourceTree tree(input.snapshots, task.installation.workspace());
  Parser parser(task.installation.python(), roots_of(input.run), task.installation.pool());
  SourceFiles files(parser);
  Locations locations{.files = files};
  add_own_files(input, tree, locations);
  Occurrence here = input.occurrence;
  for (Frame& frame : here.callers) frame.file = tree.here(frame.file);
  const auto cause = printable(find_symptom(here.symptom)->cause(here, locations));
  result.fields["cause"] = result.notes.emplace_back(cause);
  if (task.settings.workaround_budget == 0.0 || !task.settings.reduce) return task.take_draft();
  try {
    if (locations.script.empty()) throw Unavailable("none of the program's source is your own");
    say("looking for a patch; the repro is saved, so Ctrl-C loses nothing");
    result.progress.doing = "measuring the program";
    FixSearch(input, locations, tree, parser, task).run();
  } catch (const Unavailable& why) {
    result.workaround = {.why_none = fmt::format("none can be tested, since {}.", why.what())};
  }
  return task.take_draft();
}

}  // namespace fxr
