#include "minifier/explain/cures.hpp"

#include "harness/base/text.hpp"

namespace fxr {

Environment bisector_limit(const std::string& subsystem, std::int64_t last) {
  return {{"TORCH_BISECT_BACKEND", std::string(default_backend().torch_name)},
          {"TORCH_BISECT_SUBSYSTEM", subsystem},
          {"TORCH_BISECT_MAX", std::to_string(last)}};
}

Cure scalar_kernels() {
  // One kernel does not repay a header precompiled for its flags.
  return {.name = "without vector kernels",
          .config = {{"torch._inductor.config.cpp.simdlen", Arg::number(1)},
                     {"torch._inductor.config.cpp_cache_precompile_headers", Arg::boolean(false)}}};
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
    cures.push_back({.name = "without `" + subsystem + "`", .env = bisector_limit(subsystem, -1)});
  cures.push_back(scalar_kernels());
  return cures;
}

std::vector<Cure> narrower_cures(const Cure& cure, const std::string& log) {
  constexpr std::string_view kMarker = "fxreduce skipped: ";
  std::vector<Cure> cures;
  for (const auto line : lines(log)) {
    if (!line.starts_with(kMarker)) continue;
    const std::string pass(line.substr(kMarker.size()));
    Cure one{.name = "without the pass `" + pass + "`", .env = cure.env};
    one.env["FXREDUCE_SKIP_PASS"] = pass;
    if (std::ranges::count(cures, one.name, &Cure::name) == 0) cures.push_back(std::move(one));
  }
  return cures;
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
