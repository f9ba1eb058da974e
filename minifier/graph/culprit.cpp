#include "minifier/graph/culprit.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/inline.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/graph/guard_pages.hpp"

namespace fxr {
namespace {

/// A failure that shows in 30% of runs escapes this many with a chance of 0.3%.
constexpr int kMostReruns = 16;
constexpr double kRerunSeconds = 30;

std::vector<std::size_t> order_of_trial(const Loaded& loaded, const Settings& settings) {
  const auto level = [&](std::size_t index) {
    return loaded.entries[index].runnable.context.level;
  };
  std::vector<std::size_t> order;
  for (std::size_t index = loaded.entries.size(); index-- > 0;) order.push_back(index);
  // A backend that works above Inductor is best given the graph that the program gave it.
  const bool torch_level = settings.after == "dynamo" || (settings.backend != nullptr &&
                                                          settings.backend->stops_above_inductor());
  const Level wanted = torch_level ? Level::Torch : Level::Aten;
  if ((torch_level || settings.after == "aot") && std::ranges::count(order, wanted, level) > 0) {
    std::erase_if(order, [&](std::size_t index) { return level(index) != wanted; });
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    const Entry& entry = loaded.entries[index];
    return std::tuple(entry.wrong ? entry.wrong->time : INT64_MAX, !entry.suspect,
                      entry.nan ? entry.nan->time : INT64_MAX, level(index));
  });
  return order;
}

/// When nothing fails, a graph that could not be tried says more than one that passed.
int interest(const Verdict& verdict) {
  if (verdict.failed()) return 3;
  return verdict.outcome == Outcome::Unsupported ? 2
                                                 : (verdict.outcome == Outcome::Invalid ? 1 : 0);
}

class CulpritFinder {
 public:
  CulpritFinder(const Loaded& loaded, const CulpritQuery& query) : loaded_(loaded), query_(query) {}
  ~CulpritFinder() { forget_early_trial(); }
  CulpritFinder(const CulpritFinder&) = delete;
  CulpritFinder& operator=(const CulpritFinder&) = delete;

  Culprit run() {
    auto order = order_of_trial(loaded_, query_.settings);
    if (const auto& among = query_.wanted.among)
      std::erase_if(order, [&](std::size_t index) { return !among(loaded_.entries[index]); });
    if (order.empty()) return {.state = {}};
    if (query_.wanted.only_overruns) return find_overrun(order);
    std::optional<Culprit> unlike;
    for (const auto index : order) {
      if (unlike && !loaded_.entries[index].suspect) break;
      // Damage to memory that a plain trial misses is looked for at the lowest level first.
      if (query_.wanted.guard_all &&
          loaded_.entries[index].runnable.context.level == Level::Torch && look_again())
        return std::move(*best_);
      if (order.size() > 1 && !query_.quiet) say("trying " + loaded_.entries[index].label);
      if (!first_look(index)) continue;
      if (best_->program_raised.empty()) return std::move(*best_);
      if (!unlike) unlike = best_;
    }
    if (unlike) return std::move(*unlike);
    if (look_again()) return std::move(*best_);
    const Stopwatch clock;
    for (int attempt = 1; attempt <= kMostReruns && !query_.wanted.steady; ++attempt) {
      for (auto& culprit : passed_) {
        if (clock.seconds() > kRerunSeconds) break;
        culprit.flaky = true;
        if (retry(culprit, culprit.state.runnable, attempt)) return std::move(culprit);
      }
    }
    return std::move(best_.value());
  }

 private:
  [[nodiscard]] Culprit find_overrun(const std::vector<std::size_t>& order) const {
    const Settings& settings = query_.settings;
    const Filter filter(settings.match, settings.check_str);
    for (const auto index : order) {
      Runnable runnable = configured(loaded_.entries[index], settings);
      if ((runnable.context.level != Level::Aten && is_lowered(index)) ||
          !runnable.context.backend->takes_aten() || runnable.graph.uses_device("cuda"))
        continue;
      say("looking for a stray write in " + loaded_.entries[index].label);
      State state = prepare(traceable(std::move(runnable)), query_.runner, settings.seed, true);
      const auto wanted = [&](const Verdict& fault) { return filter.accepts(fault); };
      if (can_try(state) && try_guard_pages(state, false, wanted, query_.runner))
        return {.entry = index, .state = std::move(state), .filter = filter};
    }
    return {.state = {}};
  }

  /// Whether its ATen graphs are there too. A hit in AOTAutograd's cache hides them.
  [[nodiscard]] bool is_lowered(std::size_t index) const {
    if (loaded_.format != "bundle") return loaded_.entries.size() > 1;
    return std::ranges::count(loaded_.entries, std::optional(index), &Entry::parent) > 0;
  }

  [[nodiscard]] bool explains(const Verdict& verdict) const {
    return !query_.wanted.explains || query_.wanted.explains(verdict);
  }

  void forget_early_trial() {
    if (const auto ticket = std::exchange(early_trial_, std::nullopt))
      query_.runner.cancel(*ticket);
  }

  bool first_look(std::size_t index) {
    const Entry& entry = loaded_.entries[index];
    const Settings& settings = query_.settings;
    Runnable runnable = traceable(configured(entry, settings));
    const auto guessed = count_guessed(runnable.graph);
    if (guessed > 0 && !query_.quiet) {
      say(fmt::format("no saved data for {} of {}; generated from seed {}", guessed,
                      plural(runnable.graph.inputs.size(), "input"), settings.seed));
    }
    const bool lowers = runnable.context.level == Level::Torch && !is_lowered(index);
    const TrialOptions options{.timeout = settings.timeout ? 0 : entry.timeout,
                               .save_to = lowers ? query_.lower_to : ""};
    // With nothing to guess, the recording seldom changes what is to be tried.
    if (query_.overlap && guessed == 0 && options.save_to.empty()) {
      make_fit_to_run(runnable);
      early_trial_ = query_.runner.start(runnable, options);
    }
    Culprit culprit{
        .entry = index,
        .state = prepare(std::move(runnable), query_.runner, settings.seed, query_.to_reduce),
        .filter = Filter(settings.match,
                         settings.check_str.empty() ? entry.check_str : settings.check_str)};
    if (can_try(culprit.state)) try_prepared(culprit.state, query_.runner, options);
    forget_early_trial();
    culprit.unlike_program = culprit.state.verdict.failed() && !explains(culprit.state.verdict);
    const bool found = culprit.found();
    // One fault of CUDA's surfaces under many names.
    if (found && culprit.state.verdict.exception != entry.raised &&
        !same_failure("CUDA kernel fault", culprit.state.verdict.signature))
      culprit.program_raised = entry.raised;
    // A wrong result may be the trace of the overrun that killed the program.
    const Outcome outcome = culprit.state.verdict.outcome;
    if (query_.to_reduce && !found && (outcome == Outcome::Pass || outcome == Outcome::Mismatch))
      passed_.push_back(culprit);
    if (found || !best_ || interest(culprit.state.verdict) > interest(best_->state.verdict))
      best_ = std::move(culprit);
    return found;
  }

  bool look_again() {
    for (; looked_again_ < passed_.size(); ++looked_again_) {
      if (!second_look(passed_[looked_again_])) continue;
      best_ = std::move(passed_[looked_again_]);
      best_->unlike_program = false;
      return true;
    }
    return false;
  }

  /// Tries what the input could not tell.
  bool second_look(Culprit& culprit) {
    Runnable runnable = culprit.state.runnable;
    Context& context = runnable.context;
    // An overrun may do no visible harm in this heap.
    const auto wanted = [&](const Verdict& fault) {
      return culprit.filter.accepts(fault) && explains(fault);
    };
    if (query_.settings.guard_memory == "auto" && context.backend->takes_aten() &&
        can_guard(runnable) &&
        try_guard_pages(culprit.state, query_.wanted.guard_all, wanted, query_.runner))
      return true;
    // Like PyTorch's own scripts, the first look did not tell Inductor what the graph is for.
    const auto named = [&](std::string_view prefix) {
      return std::ranges::any_of(runnable.graph.inputs, [&](const Input& input) {
        return input.name.starts_with(prefix);
      });
    };
    if (context.level != Level::Aten || !context.role.empty() || loaded_.format == "bundle")
      return false;
    context.role = named("tangents_") ? "backward" : (named("arg") ? "inference" : "");
    return !context.role.empty() && retry(culprit, runnable, 0);
  }

  bool retry(Culprit& culprit, const Runnable& runnable, int attempt) {
    Verdict verdict = query_.runner.run(runnable, {.attempt = attempt});
    if (!verdict.failed() || !culprit.filter.accepts(verdict) || !explains(verdict)) return false;
    culprit.unlike_program = false;
    culprit.state.runnable = runnable;
    culprit.state.verdict = std::move(verdict);
    return true;
  }

  const Loaded& loaded_;
  const CulpritQuery& query_;
  std::optional<Culprit> best_;
  std::vector<Culprit> passed_;
  std::size_t looked_again_ = 0;
  std::optional<Ticket> early_trial_;
};

}  // namespace

Runnable configured(const Entry& entry, const Settings& settings) {
  Runnable runnable = entry.runnable;
  runnable.context.accuracy.check = true;
  apply_settings(settings, runnable);
  return runnable;
}

Runnable traceable(Runnable runnable) {
  if (runnable.context.level != Level::Torch || runnable.context.backend == &eager_backend() ||
      runnable.graph.bodies.empty())
    return runnable;
  if (Graph plain = runnable.graph; inline_autograd_functions(plain)) {
    warn("custom autograd Functions are replaced by their forward ops in the torch-level graph");
    runnable.graph = std::move(plain);
  }
  return runnable;
}

Culprit find_culprit(const Loaded& loaded, const CulpritQuery& query) {
  Culprit culprit = CulpritFinder(loaded, query).run();
  if (!loaded.lost_suspect.empty() && culprit.state.verdict.outcome == Outcome::Pass) {
    culprit.state.verdict = {
        .outcome = Outcome::Unsupported,
        .message =
            "a graph that was in use when the program failed is lost: " + loaded.lost_suspect};
  }
  return culprit;
}

}  // namespace fxr
