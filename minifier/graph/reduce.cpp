#include "minifier/graph/reduce.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/bundle.hpp"
#include "harness/graph/promises.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/explain/explain.hpp"
#include "minifier/graph/guard_pages.hpp"
#include "minifier/graph/levels.hpp"
#include "minifier/graph/repros.hpp"

namespace fxr {
namespace {

/// Takes a graph through the engine's steps. What it adds is the choice of the level to work at,
/// and of whether to use guard pages.
class GraphReduction {
 public:
  GraphReduction(const Loaded& loaded, const WantedFailure& wanted, Task& task)
      : loaded_(loaded),
        task_(task),
        settings_(task.settings),
        result_(task.draft),
        store_(task.installation.store()),
        rules_(task.rules),
        scripts_(task, rules_),
        subject_(task.installation, scripts_, store_),
        events_(task.saving<Runnable>(
            subject_, [this](const auto& best) { describe_graph(best.candidate, rules_, task_); })),
        reduction_(subject_, rules_, result_.progress, events_),
        runner_(reduction_.runner(), task.installation),
        query_{.settings = settings_,
               .runner = runner_,
               .to_reduce = true,
               .wanted = wanted,
               .overlap = task.installation.has_spare_cores() && compiler_decides()},
        cure_(wanted.cure) {}

  void try_ahead() {
    warm_up();
    query_.quiet = true;
    query_.lower_to.clear();
    find_culprit(loaded_, query_);
  }

  void run() {
    Culprit culprit = choose_graph();
    if (!culprit.found()) return;
    const Verdict first = culprit.state.verdict;
    if (std::ranges::count(phases_after(Target(first).last_phase()), "build") > 0)
      task_.installation.expect_no_kernels(culprit.state.runnable);
    guard_if_memory_is_suspect(culprit);
    subject_.has_the_cure = [this](const Runnable& runnable) {
      return has_the_programs_cure(runnable);
    };
    if (!has_the_programs_cure(culprit.state.runnable))
      return say("this is another bug: unlike the program, it still fails " + cure_->name);
    reduction_.expect_repro(culprit.state.runnable);
    search(std::move(culprit));
    if (first.signal == "SIGSEGV") drop_needless_guard_pages();
    reduction_.finish([this](const auto& found) { explain(found); });
    const Failing<Runnable>& found = reduction_.shown();
    if (found.candidate.context.guard_memory) result_.remark(guard_pages_note(found, first));
    if (cure_ && !found.candidate.context.guard_memory)
      add_once(result_.progress.variants, cure_->name);
    events_.save(found);
  }

 private:
  [[nodiscard]] bool compiler_decides() const { return rules_.judge == nullptr; }
  [[nodiscard]] bool may_guard(const Runnable& runnable) const {
    return settings_.guard_memory == "auto" && compiler_decides() && can_guard(runnable);
  }

  /// An overrun is a bug whatever hides it.
  bool has_the_programs_cure(const Runnable& runnable) {
    return !cure_ || runnable.context.guard_memory || is_cured(runnable, *cure_, runner_);
  }

  void warm_up() {
    Installation& installation = task_.installation;
    const Runnable last = configured(loaded_.entries.back(), settings_);
    installation.expect_trials(last);
    // A program's failure is often in none of its graphs. If it needs a kernel, the real run has
    // precompiled the header already.
    if (!query_.wanted.explains || installation.has_spare_cores()) {
      reduction_.expect_repro(last);
    } else {
      installation.expect_no_kernels(last);
    }
    const Json facts = installation.facts(last);
    if (may_guard(last)) installation.pool().warm(installation.python_worker(last), {"guard"});
    task_.open_journal("torch " + facts.value("torch", ""));
    if (settings_.after != "dynamo" && settings_.reduce && compiler_decides() && !last.replays()) {
      query_.lower_to = installation.workspace().new_folder("lowered");
      start_bundle(query_.lower_to, {});
    }
  }

  Culprit choose_graph() {
    warm_up();
    Culprit culprit = find_culprit(loaded_, query_);
    const State& state = culprit.state;
    const Size size = subject_.size(state.runnable);
    result_ = {.progress = {.verdict = state.verdict, .before = size, .after = size},
               .facts = task_.installation.facts(state.runnable)};
    describe_graph(state.runnable, rules_, task_);
    rules_.filter = culprit.filter;
    if (const double own = loaded_.entries[culprit.entry].timeout; own > 0 && !settings_.timeout)
      rules_.hang_limit = own;
    if (culprit.found()) {
      say(fmt::format("{}: {}", plural(size.count, "op"), state.verdict.summary()));
    } else if (culprit.unlike_program) {
      say("a graph fails, but not as the program did: " + state.verdict.summary());
    } else if (state.verdict.failed()) {
      result_.notes.emplace_back("The failure does not match --match or --check-str.");
    } else if (state.verdict.outcome == Outcome::Invalid) {
      result_.notes.emplace_back("To minify that failure, pass --backend eager.");
    }
    const Entry& entry = loaded_.entries[culprit.entry];
    result_.snapshot = entry.snapshot;
    const auto& wrong = entry.wrong ? entry.wrong : entry.nan;
    if (wrong && culprit.found() && (entry.wrong || state.verdict.outcome == Outcome::Mismatch)) {
      result_.step = wrong->step;
      if (wrong->step > 0)
        result_.remark(
            fmt::format("Compiled code first {} at step {}, counting its calls from 0, in the {} "
                        "pass. The repro "
                        "is reduced from that step's inputs.",
                        entry.wrong ? "differs from eager" : "gives a NaN", wrong->step,
                        state.runnable.context.role == "backward" ? "backward" : "forward"));
    }
    if (culprit.found() && !culprit.program_raised.empty()) {
      warn(result_.notes.emplace_back(
          fmt::format("In the program this graph raised {}. Alone it fails in another way, so this "
                      "may be another bug.",
                      culprit.program_raised)));
    }
    return culprit;
  }

  void guard_if_memory_is_suspect(Culprit& culprit) {
    State& state = culprit.state;
    const bool suspect =
        state.verdict.outcome == Outcome::Mismatch || state.verdict.is_memory_fault();
    if (!suspect || state.runnable.context.eager_raises || !may_guard(state.runnable)) return;
    result_.progress.doing = "trying guard pages";
    State guarded = near_the_blame(state, culprit.filter, runner_, store_);
    const auto wanted = [&](const Verdict& fault) { return culprit.filter.accepts(fault); };
    if (!try_guard_pages(guarded, true, wanted, runner_)) return;
    state = std::move(guarded);
    say("it faults under guard pages, so the search goes on with them");
    culprit.flaky = false;
  }

  /// Results are compared only where the failure is a wrong one.
  static Failing<Runnable> to_search(State state) {
    if (state.verdict.outcome != Outcome::Mismatch) state.runnable.context.accuracy.check = false;
    return {std::move(state.runnable), std::move(state.verdict)};
  }

  /// The ATen graph, among those that `torch_level` was lowered to, that fails in the same way.
  std::optional<State> lowered(const State& torch_level) {
    if (query_.lower_to.empty() || torch_level.verdict.outcome == Outcome::Timeout ||
        torch_level.runnable.context.eager_raises)
      return std::nullopt;
    Loaded graphs;
    read_bundle(query_.lower_to, {.store = store_, .allow_code = settings_.allow_code}, graphs);
    return lower_failure(torch_level, std::move(graphs), rules_.filter, runner_);
  }

  void search(Culprit culprit) {
    const Entry& entry = loaded_.entries[culprit.entry];
    std::optional<State> above;
    if (culprit.state.runnable.context.level == Level::Torch) {
      if (auto below = lowered(culprit.state))
        above = std::exchange(culprit.state, std::move(*below));
    }
    const bool hangs = culprit.state.verdict.outcome == Outcome::Timeout;
    const bool may_lift = (above || entry.parent) && settings_.after != "aot" && settings_.reduce &&
                          culprit.state.runnable.context.level == Level::Aten;
    subject_.use({.recording = std::move(culprit.state.recording)});
    reduction_.start(to_search(std::move(culprit.state)), culprit.flaky);
    const auto lift = [&](std::size_t spare_ops) {
      return try_torch_level(
          spare_ops, above
                         ? *above
                         : prepare(traceable(configured(loaded_.entries[*entry.parent], settings_)),
                                   runner_, settings_.seed, true));
    };
    // Each step of a hang costs the whole time limit, and a torch-level graph needs fewer steps.
    if (may_lift && hangs && lift(0)) return;
    reduction_.shrink();
    const bool may_be_shorter =
        may_lift && !hangs && may_be_shorter_above(reduction_.best().candidate.graph);
    if (may_be_shorter && lift(0)) return;
    // A repro for the public API is worth some more ops.
    constexpr std::size_t kSpareOps = 12;
    if (!give_to_torch_compile() && may_lift && !hangs) lift(kSpareOps);
  }

  /// Returns whether the best graph now needs no private entry point.
  bool give_to_torch_compile() {
    Runnable whole = reduction_.best().candidate;
    Context& context = whole.context;
    if (context.level != Level::Aten || !context.backend->takes_aten() || !compiler_decides() ||
        !settings_.reduce)
      return true;
    context.level = Level::Torch;
    context.found_below = true;
    context.role.clear();
    set_promises(whole.graph, {});
    Oracle<Runnable> oracle(runner_, Target(reduction_.best().verdict, rules_.filter),
                            rules_.candidate_limit(reduction_.best().verdict));
    auto hit = oracle.first_hit({{.make = [&] { return whole; }}}, 0);
    if (!hit || !has_the_programs_cure(whole)) return false;
    result_.stage = context.backend->stage;
    reduction_.start(std::move(hit->failing), reduction_.is_flaky());
    return true;
  }

  /// One torch-level op can stand for many ATen ops. If those behind the result fail too, and are
  /// fewer, they make the better repro.
  bool try_torch_level(std::size_t spare_ops, State above) {
    if (rules_.out_of_time()) return false;
    result_.progress.doing = "trying the torch-level graph";
    const Failing<Runnable> below = reduction_.best();
    const bool hangs = below.verdict.outcome == Outcome::Timeout;
    auto lifted = lift_failure(below, std::move(above), rules_.filter,
                               hangs ? rules_.hang_limit : 0, runner_, store_);
    if (!lifted || !has_the_programs_cure(lifted->runnable)) return false;
    auto values_below = subject_.use({.recording = std::move(lifted->recording)});
    if (!reduction_.try_instead(to_search(std::move(*lifted)), spare_ops)) {
      subject_.use(std::move(values_below));
      return false;
    }
    result_.stage = below.candidate.context.backend->stage;
    if (!hangs) {
      task_.folder.write_repro(subject_.repro(below), "aten");
      result_.notes.push_back(
          fmt::format("It also fails when {} go straight to Inductor: see `aten/repro.py`.",
                      plural(below.candidate.graph.ops(), "ATen op")));
    }
    return true;
  }

  /// A null pointer, or an overrun that reaches unmapped memory, faults with no guard pages.
  void drop_needless_guard_pages() {
    constexpr int kRuns = 4;
    Failing<Runnable> plain = reduction_.best();
    if (!std::exchange(plain.candidate.context.guard_memory, false) ||
        settings_.guard_memory != "auto")
      return;
    Oracle<Runnable> oracle(runner_, Target(plain.verdict, rules_.filter), 0);
    if (oracle.measure(plain.candidate, kRuns).failures == kRuns && reduction_.confirm(plain))
      reduction_.start(std::move(plain));
  }

  void explain(const Failing<Runnable>& found) {
    if (!compiler_decides() || rules_.out_of_time()) return;
    result_.progress.doing = "finding what is at fault";
    const Runnable& runnable = found.candidate;
    if (result_.stage.empty())
      result_.stage = stage_at_fault(runnable, found.verdict, rules_.filter, runner_);
    if (runnable.context.backend->torch_name.empty()) return;
    auto probe = graph_probe(runnable, Target(found.verdict).last_phase(), task_.installation);
    task_.explain(probe, runnable.context.backend == &default_backend(),
                  !runnable.graph.uses_device("cuda"), true);
  }

  const Loaded& loaded_;
  Task& task_;
  const Settings& settings_;
  Result& result_;
  TensorStore& store_;
  Rules rules_;  ///< a graph brings its own filter and time limit
  GraphScripts scripts_;
  GraphSubject subject_;
  ReductionEvents<Runnable> events_;
  Reduction<Runnable> reduction_;
  SplitRunner runner_;
  CulpritQuery query_;
  std::optional<Cure> cure_;  ///< of the program that the graph is from
};

}  // namespace

Result minify_graphs(const Loaded& loaded, const WantedFailure& wanted, Task& task) {
  GraphReduction(loaded, wanted, task).run();
  return task.take_draft();
}

void try_graphs_ahead(const Loaded& loaded, const WantedFailure& wanted, Task& task) {
  GraphReduction(loaded, wanted, task).try_ahead();
}

}  // namespace fxr
