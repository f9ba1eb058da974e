#include "minifier/explain.hpp"

#include <fmt/format.h>

#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The bisector's switches allow the first N applications of a subsystem, and note the last one.
class Bisection {
 public:
  Bisection(const Program& program, const Target& target, Runner& runner, double seconds)
      : program_(program), target_(target), runner_(runner), seconds_(seconds) {}

  std::string in(const std::string& subsystem) {
    if (!try_up_to(subsystem, -1)) return "";
    // Application `passing` may run and the program still passes; with `failing` it does not.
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

  /// Returns whether the program passes.
  bool try_up_to(const std::string& subsystem, std::int64_t limit) {
    const double left = seconds_ - clock_.seconds();
    last_ = {.outcome = Outcome::Unsupported};
    if (left <= 0) return false;
    last_ = runner_.run(program_, {.stop_after = target_.last_phase(),
                                   .timeout = left,
                                   .env = {{"TORCH_BISECT_BACKEND", "inductor"},
                                           {"TORCH_BISECT_SUBSYSTEM", subsystem},
                                           {"TORCH_BISECT_MAX", std::to_string(limit)}}});
    return last_.outcome == Outcome::Pass;
  }

  const Program& program_;
  const Target& target_;
  Runner& runner_;
  double seconds_;
  Stopwatch clock_;
  Verdict last_;
};

std::string stage_at_fault(const Program& program, const Target& target, Runner& runner) {
  const Context& context = program.context;
  if (one_of(context.backend, {"eager", "libtorch"})) return "eager";
  if (context.backend == "libtorch-cudagraph") return "CUDA graph capture";
  if (context.backend == "aoti") return "AOTInductor";
  const bool in_inductor = one_of(replace_all(target.verdict.phase, "backward ", ""),
                                  {"passes", "lowering", "scheduling", "codegen", "build"});
  if (context.backend == "inductor" && (context.level == Level::Aten || in_inductor))
    return "Inductor";
  for (const std::string backend : {"dynamo", "aot_eager", "aot_eager_decomp_partition"}) {
    Program earlier = program;
    earlier.context.backend = backend;
    if (backend == context.backend || target.hit_by(runner.run(earlier)))
      return backend == "dynamo" ? "Dynamo" : "AOTAutograd";
  }
  return "Inductor";
}

std::string inductor_part_at_fault(const Program& program, const Target& target, Runner& runner,
                                   double seconds) {
  Bisection bisection(program, target, runner, seconds);
  for (const std::string subsystem : {"joint_graph_passes", "post_grad_passes", "lowerings"}) {
    if (program.context.level == Level::Aten && subsystem == "joint_graph_passes") continue;
    if (auto part = bisection.in(subsystem); !part.empty()) return part;
  }
  return "";
}

Program without_vector_kernels(Program program) {
  program.context.config["torch._inductor.config.cpp.simdlen"] = Arg::number(1);
  // One kernel does not repay a header precompiled for its flags.
  program.context.config["torch._inductor.config.cpp_cache_precompile_headers"] =
      Arg::boolean(false);
  return program;
}

}  // namespace

void explain_result(Result& result, const Filter& filter, Runner& runner, double seconds) {
  const Program& program = result.program;
  const Target target{result.verdict, filter};
  if (result.stage.empty()) result.stage = stage_at_fault(program, target, runner);
  if (result.stage != "Inductor" || seconds <= 0 || result.rate ||
      result.verdict.outcome == Outcome::Timeout)
    return;
  const bool vectorised =
      !result.facts.value("isa", "").empty() && !program.graph.uses_device("cuda");
  const auto scalar =
      vectorised
          ? std::optional(runner.start(without_vector_kernels(program),
                                       {.stop_after = target.last_phase(), .timeout = seconds}))
          : std::nullopt;
  result.inductor_part = inductor_part_at_fault(program, target, runner, seconds);
  if (scalar && runner.wait({&*scalar, 1}).second.outcome == Outcome::Pass)
    result.variants.emplace_back("without vector kernels");
}

}  // namespace fxr
