#include "minifier/culprit.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/inline.hpp"
#include "minifier/guard_pages.hpp"

namespace fxr {
namespace {

/// A failure that shows in 30% of runs escapes this many with a chance of 0.3%.
constexpr int kMostReruns = 16;
constexpr double kRerunSeconds = 30;

std::vector<std::size_t> order_of_trial(const Loaded& loaded, const Settings& settings) {
  const auto level = [&](std::size_t index) { return loaded.entries[index].program.context.level; };
  std::vector<std::size_t> order;
  for (std::size_t index = loaded.entries.size(); index-- > 0;) order.push_back(index);
  // A backend that works above Inductor is best given the graph that the program gave it.
  const bool torch_level =
      settings.after == "dynamo" ||
      one_of(settings.backend, {"dynamo", "aot_eager", "aot_eager_decomp_partition"});
  const Level wanted = torch_level ? Level::Torch : Level::Aten;
  if ((torch_level || settings.after == "aot") && std::ranges::count(order, wanted, level) > 0) {
    std::erase_if(order, [&](std::size_t index) { return level(index) != wanted; });
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) {
    return std::pair(!loaded.entries[index].suspect, level(index));
  });
  return order;
}

/// When nothing fails, a graph that could not be tried says more than one that passed.
int interest(const Verdict& verdict) {
  if (verdict.failed()) return 3;
  return verdict.outcome == Outcome::Unsupported ? 2
                                                 : (verdict.outcome == Outcome::Invalid ? 1 : 0);
}

class Hunter {
 public:
  Hunter(const Loaded& loaded, const Hunt& hunt) : loaded_(loaded), hunt_(hunt) {}

  Culprit run() {
    const auto order = order_of_trial(loaded_, hunt_.settings);
    if (hunt_.only_overruns) return find_overrun(order);
    std::optional<Culprit> unlike;
    for (const auto index : order) {
      if (unlike && !loaded_.entries[index].suspect) break;
      // Damage to memory that a plain trial misses is looked for at the lowest level first.
      if (hunt_.guard_all && loaded_.entries[index].program.context.level == Level::Torch &&
          look_again())
        return std::move(*best_);
      if (order.size() > 1) say("trying " + loaded_.entries[index].label);
      if (!first_look(index)) continue;
      if (best_->program_raised.empty()) return std::move(*best_);
      if (!unlike) unlike = best_;
    }
    if (unlike) return std::move(*unlike);
    if (look_again()) return std::move(*best_);
    const Stopwatch clock;
    for (int attempt = 1; attempt <= kMostReruns; ++attempt) {
      for (auto& culprit : passed_) {
        if (clock.seconds() > kRerunSeconds) break;
        culprit.flaky = true;
        if (retry(culprit, culprit.state.program, attempt)) return std::move(culprit);
      }
    }
    return std::move(best_.value());
  }

 private:
  [[nodiscard]] Culprit find_overrun(const std::vector<std::size_t>& order) const {
    const Settings& settings = hunt_.settings;
    const Filter filter(settings.match, settings.check_str);
    for (const auto index : order) {
      Program program = configured(loaded_.entries[index], hunt_);
      if (program.context.level != Level::Aten || program.context.backend != "inductor" ||
          program.graph.uses_device("cuda"))
        continue;
      say("looking for a stray write in " + loaded_.entries[index].label);
      State state = prepare(std::move(program), hunt_.runner, settings.seed, true);
      const auto wanted = [&](const Verdict& fault) { return filter.accepts(fault); };
      if (can_try(state) && try_guard_pages(state, false, wanted, hunt_.runner))
        return {.entry = index, .state = std::move(state), .filter = filter};
    }
    return {.state = {}};
  }

  bool first_look(std::size_t index) {
    const Entry& entry = loaded_.entries[index];
    const Settings& settings = hunt_.settings;
    Program program = traceable(configured(entry, hunt_));
    const auto guessed = count_guessed(program.graph);
    if (guessed > 0) {
      say(fmt::format("no saved data for {} of {}; generated from seed {}", guessed,
                      plural(program.graph.inputs.size(), "input"), settings.seed));
    }
    Culprit culprit{
        .entry = index,
        .state = prepare(std::move(program), hunt_.runner, settings.seed, hunt_.to_reduce),
        .filter = Filter(settings.match,
                         settings.check_str.empty() ? entry.check_str : settings.check_str)};
    if (can_try(culprit.state)) {
      const bool lowers =
          loaded_.entries.size() == 1 && culprit.state.program.context.level == Level::Torch;
      try_prepared(culprit.state, hunt_.runner,
                   {.timeout = settings.timeout ? 0 : entry.timeout,
                    .lower_to = lowers ? hunt_.lower_to : ""});
    }
    const bool found = culprit.found();
    if (found && culprit.state.verdict.exception != entry.raised)
      culprit.program_raised = entry.raised;
    if (hunt_.to_reduce && culprit.state.verdict.outcome == Outcome::Pass)
      passed_.push_back(culprit);
    if (found || !best_ || interest(culprit.state.verdict) > interest(best_->state.verdict))
      best_ = std::move(culprit);
    return found;
  }

  bool look_again() {
    for (; looked_again_ < passed_.size(); ++looked_again_) {
      if (!second_look(passed_[looked_again_])) continue;
      best_ = std::move(passed_[looked_again_]);
      return true;
    }
    return false;
  }

  /// Tries what the input could not tell.
  bool second_look(Culprit& culprit) {
    Program program = culprit.state.program;
    Context& context = program.context;
    // An overrun may do no visible harm in this heap.
    const auto wanted = [&](const Verdict& fault) { return culprit.filter.accepts(fault); };
    if (hunt_.settings.guard_memory == "auto" && context.backend == "inductor" &&
        can_guard(program) && try_guard_pages(culprit.state, hunt_.guard_all, wanted, hunt_.runner))
      return true;
    // Like PyTorch's own scripts, the first look did not tell Inductor what the graph is for.
    const auto named = [&](std::string_view prefix) {
      return std::ranges::any_of(
          program.graph.inputs, [&](const Input& input) { return input.name.starts_with(prefix); });
    };
    if (context.level != Level::Aten || !context.role.empty() || loaded_.format == "bundle")
      return false;
    context.role = named("tangents_") ? "backward" : (named("arg") ? "inference" : "");
    return !context.role.empty() && retry(culprit, program, 0);
  }

  bool retry(Culprit& culprit, const Program& program, int attempt) {
    Verdict verdict = hunt_.runner.run(program, {.attempt = attempt});
    if (!verdict.failed() || !culprit.filter.accepts(verdict)) return false;
    culprit.state.program = program;
    culprit.state.verdict = std::move(verdict);
    return true;
  }

  const Loaded& loaded_;
  const Hunt& hunt_;
  std::optional<Culprit> best_;
  std::vector<Culprit> passed_;
  std::size_t looked_again_ = 0;
};

}  // namespace

Program configured(const Entry& entry, const Hunt& hunt) {
  Program program = entry.program;
  program.context.accuracy.check = true;
  apply_settings(hunt.settings, program);
  return program;
}

Program traceable(Program program) {
  if (program.context.level != Level::Torch || program.context.backend == "eager" ||
      program.graph.bodies.empty())
    return program;
  if (Graph plain = program.graph; inline_autograd_functions(plain)) {
    warn("custom autograd Functions are replaced by their forward ops in the torch-level graph");
    program.graph = std::move(plain);
  }
  return program;
}

Culprit find_culprit(const Loaded& loaded, const Hunt& hunt) {
  Culprit culprit = Hunter(loaded, hunt).run();
  if (!loaded.lost_suspect.empty() && culprit.state.verdict.outcome == Outcome::Pass) {
    culprit.state.verdict = {
        .outcome = Outcome::Unsupported,
        .message =
            "a graph that was in use when the program failed is lost: " + loaded.lost_suspect};
  }
  return culprit;
}

}  // namespace fxr
