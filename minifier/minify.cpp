#include "minifier/minify.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/bundle.hpp"
#include "minifier/explain.hpp"
#include "minifier/guard_pages.hpp"
#include "minifier/journal.hpp"
#include "minifier/levels.hpp"
#include "minifier/output.hpp"
#include "minifier/search.hpp"
#include "minifier/test_command.hpp"
#include "minifier/verifier.hpp"

namespace fxr {
namespace {

/// A candidate is smaller than the input, so one that takes far longer is stuck.
constexpr double kCandidateTimeFactor = 4;
constexpr double kLeastCandidateSeconds = 60;
constexpr int kMostStepsBack = 6;

class Minifier {
 public:
  Minifier(const Loaded& loaded, const MinifyOptions& options, Lab& lab)
      : loaded_(loaded),
        options_(options),
        lab_(lab),
        settings_(lab.settings()),
        store_(lab.workspace().store()),
        command_(options.test_command, lab),
        journal_(uses_command() ? static_cast<Runner&>(command_) : lab, store_),
        output_(options.folder, lab),
        verifier_(output_, lab, uses_command() ? &command_ : nullptr),
        hunt_{.settings = settings_,
              .runner = journal_,
              .to_reduce = true,
              .guard_all = options.guard_all,
              .only_overruns = options.only_overruns} {
    lab_.pool().on_tick = [this] { show_progress(); };
  }
  ~Minifier() {
    lab_.pool().on_tick = nullptr;
    clear_status();
  }
  Minifier(const Minifier&) = delete;
  Minifier& operator=(const Minifier&) = delete;

  Result run() {
    Culprit culprit = find();
    if (culprit.found()) {
      result_.reduced = true;
      reduce_ops(std::move(culprit));
      drop_needless_guard_pages();
      verify_and_polish();
      explain();
      save();
    }
    result_.trials = journal_.trials();
    result_.seconds = options_.clock.seconds();
    return result_;
  }

 private:
  [[nodiscard]] bool uses_command() const { return !options_.test_command.empty(); }
  [[nodiscard]] bool out_of_time() const {
    return settings_.budget && options_.clock.seconds() > *settings_.budget;
  }

  void show_progress() {
    if (since_status_.seconds() < 0.2) return;
    since_status_ = {};
    const auto size = result_.ops_before == 0
                          ? ""
                          : fmt::format("{} -> {}, ", result_.ops_before,
                                        plural(result_.program.graph.ops(), "op"));
    show_status(fmt::format("{}{}, {:.0f} s: {}", size, plural(journal_.trials(), "trial"),
                            options_.clock.seconds(), doing_));
  }

  Culprit find() {
    make_directory(options_.folder);
    const Program last = configured(loaded_.entries.back(), hunt_);
    lab_.start_worker(last);
    verifier_.expect(last);
    const Json facts = lab_.facts(last);
    if (settings_.guard_memory == "auto" && !uses_command() && can_guard(last))
      lab_.pool().warm(lab_.python_worker(last), {"guard"});
    journal_.open(options_.folder / "journal.jsonl",
                  fmt::format("torch {}, timeout {} s, memory {} MiB{}{}", facts.value("torch", ""),
                              lab_.timeout(), lab_.memory_limit() >> 20U,
                              uses_command() ? ", test " : "", options_.test_command),
                  options_.resume);
    if (settings_.after != "dynamo" && settings_.reduce && !uses_command()) {
      hunt_.lower_to = lab_.workspace().new_folder("lowered");
      start_bundle(hunt_.lower_to, {});
    }
    Culprit culprit = find_culprit(loaded_, hunt_);
    const State& state = culprit.state;
    result_ = {.input = options_.input,
               .first = state.verdict,
               .program = state.program,
               .verdict = state.verdict,
               .ops_before = state.program.graph.ops(),
               .facts = lab_.facts(state.program)};
    output_.hang_limit = settings_.timeout || loaded_.entries[culprit.entry].timeout == 0
                             ? lab_.timeout()
                             : loaded_.entries[culprit.entry].timeout;
    if (state.verdict.failed() && !culprit.found())
      result_.notes.emplace_back("The failure does not match --match or --check-str.");
    if (culprit.found())
      say(fmt::format("{}: {}", plural(result_.ops_before, "op"), state.verdict.summary()));
    return culprit;
  }

  void save() {
    result_.trials = journal_.trials();
    output_.write(result_);
  }

  void take_best(const State& state) {
    result_.program = state.program;
    result_.verdict = state.verdict;
    result_.verified = verifier_.has_confirmed(state.program);
    save();
  }

  void guard_if_memory_is_suspect(Culprit& culprit) {
    State& state = culprit.state;
    const bool suspect =
        state.verdict.outcome == Outcome::Mismatch || state.verdict.is_memory_fault();
    if (!suspect || settings_.guard_memory != "auto" || uses_command() || !can_guard(state.program))
      return;
    doing_ = "trying guard pages";
    State guarded = near_the_blame(state, filter_, journal_, store_);
    if (!try_guard_pages(
            guarded, true, [&](const Verdict& fault) { return filter_.accepts(fault); }, journal_))
      return;
    state = std::move(guarded);
    say("it faults under guard pages, so the search goes on with them");
    culprit.flaky = false;
  }

  /// A search from `state`, which tells the result of each program with at most `ops` ops.
  std::unique_ptr<Search> start_search(State state, std::size_t ops = SIZE_MAX) {
    if (state.verdict.outcome != Outcome::Mismatch) state.program.context.accuracy.check = false;
    const Target target{state.verdict, filter_};
    const double timeout =
        state.verdict.outcome == Outcome::Timeout
            ? output_.hang_limit
            : std::min(lab_.timeout(), std::max(kLeastCandidateSeconds,
                                                kCandidateTimeFactor * state.verdict.seconds));
    const auto on_best = [this, ops](const State& best, std::string_view pass) {
      if (best.program.graph.ops() > ops && pass != "a step back") return;
      if (best.program.graph.ops() != result_.program.graph.ops())
        say(fmt::format("{} ({})", plural(best.program.graph.ops(), "op"), pass));
      take_best(best);
    };
    on_best(state, "another level");
    return std::make_unique<Search>(
        std::move(state), target, timeout, journal_, store_,
        SearchEvents{.on_pass = [this](std::string_view pass) { doing_ = pass; },
                     .on_best = on_best,
                     .on_settled = [this] { verify_early(); },
                     .on_other_failure =
                         [this](const Program& program, const Verdict& verdict) {
                           output_.keep_other_failure(program, verdict, result_);
                         },
                     .out_of_time = [this] { return out_of_time() || !settings_.reduce; }});
  }

  /// The ATen graph, among those that `torch_level` was lowered to, that fails in the same way.
  std::optional<State> lowered(const State& torch_level) {
    if (hunt_.lower_to.empty() || torch_level.verdict.outcome == Outcome::Timeout)
      return std::nullopt;
    Loaded graphs;
    read_bundle(hunt_.lower_to, {.store = store_, .allow_code = settings_.allow_code}, graphs);
    return lower_failure(torch_level, std::move(graphs), filter_, journal_);
  }

  void reduce_ops(Culprit culprit) {
    filter_ = culprit.filter;
    if (!culprit.program_raised.empty()) {
      result_.notes.push_back(
          fmt::format("In the program this graph raised {}. Alone it fails in another way, so this "
                      "may be another bug.",
                      culprit.program_raised));
      warn(result_.notes.back());
    }
    guard_if_memory_is_suspect(culprit);
    const Entry& entry = loaded_.entries[culprit.entry];
    std::optional<State> above;
    if (culprit.state.program.context.level == Level::Torch) {
      if (auto below = lowered(culprit.state))
        above = std::exchange(culprit.state, std::move(*below));
    }
    const bool hangs = culprit.state.verdict.outcome == Outcome::Timeout;
    const bool may_lift = (above || entry.parent) && settings_.after != "aot" && settings_.reduce &&
                          culprit.state.program.context.level == Level::Aten;
    result_.ops_before = std::max(result_.ops_before, culprit.state.program.graph.ops());
    search_ = start_search(std::move(culprit.state));
    if (culprit.flaky) search_->assume_flaky();
    const auto lift = [&] {
      return try_torch_level(
          above ? std::move(*above)
                : prepare(traceable(configured(loaded_.entries[*entry.parent], hunt_)), journal_,
                          settings_.seed, true));
    };
    // Each step of a hang costs the whole time limit, and a torch-level graph needs fewer steps.
    if (may_lift && hangs && lift()) return;
    search_->run(Pass::Stage::Ops);
    if (may_lift && !hangs && may_be_shorter_above(search_->best())) lift();
  }

  /// One torch-level op can stand for many ATen ops. If those behind the result fail too, and are
  /// fewer, they make the better repro.
  bool try_torch_level(State above) {
    const State& below = search_->best();
    if (out_of_time()) return false;
    doing_ = "trying the torch-level graph";
    const double timeout = below.verdict.outcome == Outcome::Timeout ? output_.hang_limit : 0;
    auto lifted = lift_failure(below, std::move(above), filter_, timeout, journal_, store_);
    if (!lifted) return false;
    auto search = start_search(std::move(*lifted), below.program.graph.ops() - 1);
    search->run(Pass::Stage::Ops);
    if (search->best().program.graph.ops() >= below.program.graph.ops()) return false;
    result_.stage = "Inductor";
    if (below.verdict.outcome != Outcome::Timeout) {
      output_.write_beside("aten", below.program, below.verdict);
      result_.notes.push_back(
          fmt::format("It also fails when {} go straight to Inductor: see `aten/repro.py`.",
                      plural(below.program.graph.ops(), "ATen op")));
    }
    search_ = std::move(search);
    return true;
  }

  bool confirm(const State& state) {
    doing_ = "verifying";
    return verifier_.confirms(state.program, state.verdict, search_->rate());
  }

  /// A null pointer, or an overrun that reaches unmapped memory, faults with no guard pages.
  void drop_needless_guard_pages() {
    constexpr int kRuns = 4;
    State plain = search_->best();
    if (!std::exchange(plain.program.context.guard_memory, false) ||
        settings_.guard_memory != "auto" || result_.first.signal != "SIGSEGV")
      return;
    const Rate rate = Oracle(journal_, {plain.verdict, filter_}, 0).measure(plain.program, kRuns);
    if (rate.failures == kRuns && confirm(plain)) search_ = start_search(std::move(plain));
  }

  void mark_verified() {
    result_.verified = true;
    const auto ops = result_.program.graph.ops();
    if (ops != std::exchange(verified_ops_, ops)) {
      result_.seconds_to_verified = options_.clock.seconds();
      say(fmt::format("{}, verified", plural(ops, "op")));
    }
    save();
  }

  /// Gives the user a verified repro while the search goes on, if none is as small.
  void verify_early() {
    // Each run of a hang costs the whole time limit.
    if (result_.program.graph.ops() >= verified_ops_ || result_.verdict.outcome == Outcome::Timeout)
      return;
    if (confirm({.program = result_.program, .recording = {}, .verdict = result_.verdict}))
      mark_verified();
    if (settings_.simplify) verifier_.expect(result_.program);
  }

  void verify_and_polish() {
    const State unpolished{
        .program = search_->best().program, .recording = {}, .verdict = search_->best().verdict};
    if (settings_.simplify) {
      take_best(unpolished);
      verify_early();
      search_->run(Pass::Stage::Polish);
    }
    bool verified = confirm(search_->best());
    const bool sound = !verified && confirm(unpolished);
    result_.complete = settings_.reduce && !out_of_time();
    // A trial shares a warm process's heap, so what fails there may not fail in a fresh one.
    const State smallest{
        .program = search_->best().program, .recording = {}, .verdict = search_->best().verdict};
    for (int steps = 0;
         !verified && !sound && steps < kMostStepsBack && !out_of_time() && search_->step_back();
         ++steps)
      verified = confirm(search_->best());
    const State& chosen = verified ? search_->best() : (sound ? unpolished : smallest);
    take_best(chosen);
    if (verified || sound) mark_verified();
    if (verified) result_.variants = search_->passing_variants();
    result_.rate = search_->rate();
    if (result_.program.context.guard_memory) result_.notes.push_back(guard_pages_note(result_));
    save();
  }

  void explain() {
    if (uses_command() || out_of_time()) return;
    doing_ = "finding what is at fault";
    const double left = settings_.budget.value_or(1e9) - options_.clock.seconds();
    explain_result(result_, filter_, journal_,
                   settings_.reduce ? std::min(settings_.explain_budget, left) : 0);
  }

  const Loaded& loaded_;
  const MinifyOptions& options_;
  Lab& lab_;
  const Settings& settings_;
  TensorStore& store_;
  TestCommand command_;
  Journal journal_;
  Output output_;
  Verifier verifier_;
  Hunt hunt_;
  Filter filter_;
  Result result_;
  std::size_t verified_ops_ = SIZE_MAX;
  std::unique_ptr<Search> search_;
  std::string doing_ = "running the input";
  Stopwatch since_status_;
};

}  // namespace

Result minify(const Loaded& loaded, const MinifyOptions& options, Lab& lab) {
  return Minifier(loaded, options, lab).run();
}

}  // namespace fxr
