#include "minifier/explain/cures.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/run_in_order.hpp"

namespace fxr {

Cure without_part(const std::string& kind, const std::string& name) {
  return {.name = "without the " + kind + " `" + name + "`",
          .env = {{"FXREDUCE_SKIP", kind + " " + name}}};
}

Cure scalar_kernels() {
  return {.name = "without vector kernels",
          .config = {{"torch._inductor.config.cpp.simdlen", Arg::number(1)}},
          .env = {{"FXREDUCE_USUAL_FLAGS", "1"}}};
}

Cure eager_random_numbers() {
  return {.name = "with `fallback_random`",
          .config = {{"torch._inductor.config.fallback_random", Arg::boolean(true)}}};
}

Cure cheaper_backend(const Backend& backend) {
  return {.name = "with `backend=" + python_string(backend.torch_name) + "`", .backend = &backend};
}

std::vector<Cure> inductor_cures() {
  std::vector<Cure> cures{
      {.name = "without the graph caches",
       .config = {{"torch._inductor.config.fx_graph_cache", Arg::boolean(false)},
                  {"torch._functorch.config.enable_autograd_cache", Arg::boolean(false)}}}};
  for (const std::string subsystem : {"pre_grad_passes", "joint_graph_passes", "post_grad_passes"})
    cures.push_back({.name = "without `" + subsystem + "`",
                     .env = {{"TORCH_BISECT_BACKEND", std::string(default_backend().torch_name)},
                             {"TORCH_BISECT_SUBSYSTEM", subsystem}}});
  cures.push_back(scalar_kernels());
  return cures;
}

std::vector<Cure> narrower_cures(const std::string& log) {
  constexpr std::string_view kMarker = "fxreduce skipped: ";
  std::vector<Cure> cures;
  for (const auto line : lines(log)) {
    if (!line.starts_with(kMarker)) continue;
    const std::string pass(line.substr(kMarker.size()));
    Cure one = without_part("pass", pass);
    if (std::ranges::count(cures, one.name, &Cure::name) == 0) cures.push_back(std::move(one));
  }
  return cures;
}

std::optional<std::pair<Cure, Verdict>> first_that_cures(
    const std::vector<Cure>& cures, Probe& probe, const std::function<double()>& seconds_left) {
  std::optional<std::pair<Cure, Verdict>> found;
  if (seconds_left() <= 0) return found;
  const auto start = [&](std::size_t at) {
    return probe.start(cures[at], {.timeout = seconds_left()});
  };
  const auto settles = [&](std::size_t at, const Verdict& verdict) {
    if (verdict.outcome == Outcome::Pass) found = {cures[at], verdict};
    return found || seconds_left() <= 0;
  };
  const auto after_trial = [](std::size_t /*at*/, const Verdict& verdict) {
    return AfterTrial{.may_settle = verdict.outcome == Outcome::Pass};
  };
  run_in_order(probe, {cures.size(), start, settles, after_trial});
  return found;
}

Forwarding<Cure> graph_probe(const Runnable& runnable, const std::string& stop_after,
                             GraphRunner& runner) {
  return {runner, [&runnable, stop_after, &runner](const Cure& cure, const TrialOptions& options) {
            return runner.start(
                with_cure(runnable, cure),
                {.stop_after = stop_after, .timeout = options.timeout, .env = cure.env});
          }};
}

Runnable with_cure(Runnable runnable, const Cure& cure) {
  if (cure.backend != nullptr) runnable.context.backend = cure.backend;
  for (const auto& [key, value] : cure.config) runnable.context.config[key] = value;
  return runnable;
}

bool is_cured(const Runnable& runnable, const Cure& cure, GraphRunner& runner) {
  // Such a graph goes straight to Inductor, so a backend that stops above it has nothing to do.
  if (cure.backend != nullptr && runnable.context.level == Level::Aten) return true;
  return runner.run(with_cure(runnable, cure), {.env = cure.env}).outcome == Outcome::Pass;
}

}  // namespace fxr
