#include "minifier/explain/explain.hpp"

#include <fmt/format.h>

#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "minifier/explain/cures.hpp"

namespace fxr {
namespace {

/// The bisector's switches allow the first N applications of a subsystem, and note the last one.
class Bisection {
 public:
  Bisection(const Runnable& runnable, const Target& target, GraphRunner& runner, double seconds)
      : runnable_(runnable), target_(target), runner_(runner), seconds_(seconds) {}

  std::string in(const std::string& subsystem) {
    if (!try_up_to(subsystem, -1)) return "";
    // Application `passing` may run and the graph still passes; with `failing` it does not.
    std::int64_t passing = -1;
    std::int64_t failing = -1;
    std::string culprit;
    while ((failing < 0 || failing - passing > 1) && passing < kMostApplications) {
      const auto limit = failing < 0 ? 2 * passing + 2 : (passing + failing) / 2;
      if (try_up_to(subsystem, limit)) {
        passing = limit;
      } else if (target_.hit_by(last_)) {
        failing = limit;
        const auto at = last_.log.rfind(kBisectMarker);
        culprit =
            at == std::string::npos ? "" : first_line(last_.log.substr(at + kBisectMarker.size()));
      } else {
        return "";
      }
    }
    return failing < 0 ? ""
                       : fmt::format("{}: {}", subsystem,
                                     culprit.empty() ? fmt::format("number {}", failing) : culprit);
  }

 private:
  static constexpr std::string_view kBisectMarker = "fxreduce bisected: ";
  static constexpr std::int64_t kMostApplications = 1000;

  /// Returns whether the graph passes.
  bool try_up_to(const std::string& subsystem, std::int64_t limit) {
    const double left = seconds_ - clock_.seconds();
    last_ = {.outcome = Outcome::Unsupported};
    if (left <= 0) return false;
    last_ = runner_.run(runnable_, {.stop_after = target_.last_phase(),
                                    .timeout = left,
                                    .env = bisector_limit(subsystem, limit)});
    return last_.outcome == Outcome::Pass;
  }

  const Runnable& runnable_;
  const Target& target_;
  GraphRunner& runner_;
  double seconds_;
  Stopwatch clock_;
  Verdict last_;
};

std::string_view stage_at_fault(const Question& question, const Target& target,
                                GraphRunner& runner) {
  const Context& context = question.runnable.context;
  const bool in_inductor = one_of(replace_all(question.verdict.phase, "backward ", ""),
                                  {"passes", "lowering", "scheduling", "codegen", "build"});
  if (context.backend->torch_name.empty() ||
      (context.backend->takes_aten() && (context.level == Level::Aten || in_inductor)))
    return context.backend->stage;
  for (const Backend& backend : backends()) {
    if (&backend == context.backend) break;
    Runnable earlier = question.runnable;
    earlier.context.backend = &backend;
    if (backend.uses_trees && !question.runnable.replays()) continue;
    if (backend.stops_above_inductor() && target.hit_by(runner.run(earlier))) return backend.stage;
  }
  return context.backend->stage;
}

std::string inductor_part_at_fault(const Runnable& runnable, const Target& target,
                                   GraphRunner& runner, double seconds) {
  Bisection bisection(runnable, target, runner, seconds);
  for (const std::string subsystem : {"joint_graph_passes", "post_grad_passes", "lowerings"}) {
    if (runnable.context.level == Level::Aten && subsystem == "joint_graph_passes") continue;
    if (auto part = bisection.in(subsystem); !part.empty()) return part;
  }
  return "";
}

}  // namespace

Explanation explain_failure(const Question& question, GraphRunner& runner) {
  const Runnable& runnable = question.runnable;
  const Target target(question.verdict, question.filter);
  Explanation explanation{question.known_stage};
  if (explanation.stage.empty()) explanation.stage = stage_at_fault(question, target, runner);
  if (explanation.stage != default_backend().stage || question.seconds <= 0) return explanation;
  std::optional<Ticket> scalar;
  if (question.vectorised && !runnable.graph.uses_device("cuda")) {
    scalar = runner.start(with_cure(runnable, scalar_kernels()),
                          {.stop_after = target.last_phase(), .timeout = question.seconds});
  }
  explanation.inductor_part = inductor_part_at_fault(runnable, target, runner, question.seconds);
  explanation.needs_vector_kernels =
      scalar && runner.wait({&*scalar, 1}).second.outcome == Outcome::Pass;
  return explanation;
}

}  // namespace fxr
