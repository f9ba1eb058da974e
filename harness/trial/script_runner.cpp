#include "harness/trial/script_runner.hpp"

#include "harness/base/hash.hpp"
#include "harness/base/resources.hpp"
#include "harness/process/limits.hpp"
#include "harness/trial/watching.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {

Launch as_standby(Launch launch, const std::string& python) {
  launch.command = {python, unpacked_workers() / "python/standby.py"};
  // Otherwise asking whether there is a GPU starts the driver, which does not survive a fork.
  launch.env["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1";
  launch.env = watching(launch.env);
  return launch;
}

Environment verifying(const fs::path& endings, const Json& facts) {
  Environment env{{"FXREDUCE_ENDING", endings}, {"FXREDUCE_VERIFYING", "1"}};
  if (facts.value("best_isa_works", false)) env["TORCHINDUCTOR_VEC_ISA_OK"] = "1";
  return env;
}

Json standby_request(const Environment& env, const Json& facts) {
  return {{"env", env},
          {"best_isa_works", facts.value("best_isa_works", false)},
          {"every_isa_works", facts.value("every_isa_works", false)}};
}

Launch ScriptRunner::launch_for(const Runnable& runnable) const {
  // A cached graph from another run could hide the failure. One thread only skips start-up work.
  Launch launch{.command = {installation_.python(), "repro.py"},
                .env = {{"TORCHINDUCTOR_FX_GRAPH_CACHE", "0"},
                        {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"},
                        {"TORCHINDUCTOR_COMPILE_THREADS", "1"}}};
  if (!runnable.context.imports.empty()) launch.env["PYTHONPATH"] = installation_.import_path();
  return launch;
}

Launch ScriptRunner::standby_for(const Runnable& runnable) const {
  Launch launch = launch_for(runnable);
  // The script sets these before it imports torch.
  for (const auto& [name, value] : runnable.context.env) launch.env[name] = value;
  return as_standby(std::move(launch), installation_.python());
}

ScriptRunner::~ScriptRunner() {
  if (standby_) installation_.pool().dismiss(*standby_);
}

void ScriptRunner::expect(const Runnable& like) {
  if (standby_ || !like.context.backend->builds_kernels) return;
  standby_ = standby_for(like);
  installation_.pool().warm(*standby_, {});
}

Verdict ScriptRunner::run(const Runnable& runnable, const fs::path& folder, double timeout) {
  Job job{.launch = launch_for(runnable),
          .timeout = timeout,
          .memory = total_memory(),
          .folder = folder};
  const Json facts = installation_.facts(runnable);
  Environment env = verifying(endings_, facts);
  // Forks share their addresses and hash seed, and a second run is to show what chance changes.
  const bool is_first = seen_.insert(digest(read_file(folder / "repro.py"))).second;
  if (is_first && standby_ && runnable.context.backend->builds_kernels &&
      standby_->env == standby_for(runnable).env) {
    job.launch = *standby_;
    job.request = standby_request(env, facts);
  } else {
    env.merge(job.launch.env);
    job.launch.env = watching(env);
  }
  for (const auto& earlier : files_under(endings_)) fs::remove(earlier);
  FinishedJob ended = installation_.pool().run(std::move(job));
  for (const auto& file : files_under(endings_)) {
    if (file.extension() == ".json") ended.result = read_job_result(file);
  }
  return classify_repro(std::move(ended));
}

}  // namespace fxr
