#include "harness/trial/script_runner.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "harness/base/resources.hpp"
#include "harness/process/limits.hpp"
#include "harness/trial/capture.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

/// What is in force when the script imports torch.
Environment at_import(const Runnable& runnable, Environment env) {
  for (const auto& [name, value] : runnable.context.env) env[name] = value;
  return env;
}

}  // namespace

Launch ScriptRunner::launch_for(const Runnable& runnable) const {
  // A cached graph from another run could hide the failure. One thread only skips start-up work.
  Launch launch{.command = {installation_.python(), "repro.py"},
                .env = {{"TORCHINDUCTOR_FX_GRAPH_CACHE", "0"},
                        {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"},
                        {"TORCHINDUCTOR_COMPILE_THREADS", "1"}}};
  if (!runnable.context.imports.empty()) launch.env["PYTHONPATH"] = installation_.import_path();
  launch.env["FXREDUCE_ENDING"] = endings_;
  launch.env = watching(launch.env);
  return launch;
}

void ScriptRunner::expect(const Runnable& like) {
  Launch launch = launch_for(like);
  launch.env = at_import(like, launch.env);
  std::array<int, 2> ends{};
  if (!like.context.backend->builds_kernels || (standby_ && standby_env_ == launch.env) ||
      pipe2(ends.data(), O_CLOEXEC) != 0)
    return;
  const Descriptor theirs(ends[0]);
  orders_ = Descriptor(ends[1]);
  launch.command[1] = unpacked_workers() / "python/standby.py";
  launch.in = theirs.get();
  standby_ = std::make_unique<Process>(launch, installation_.workspace());
  standby_env_ = launch.env;
}

Verdict ScriptRunner::run(const Runnable& runnable, const fs::path& folder, double timeout) {
  Job job{.launch = launch_for(runnable),
          .timeout = timeout,
          .memory = total_memory(),
          .folder = folder};
  const bool ready = standby_ && !standby_->poll() && runnable.context.backend->builds_kernels &&
                     standby_env_ == at_import(runnable, job.launch.env);
  const bool isa_works = installation_.facts(runnable).value("best_isa_works", false);
  if (isa_works) job.launch.env["TORCHINDUCTOR_VEC_ISA_OK"] = "1";
  const auto order = dump_json({{"folder", folder}, {"isa_works", isa_works}});
  for (const auto& earlier : files_under(endings_)) fs::remove(earlier);
  const bool ordered =
      ready && write(orders_.get(), order.data(), order.size()) == std::ssize(order);
  if (ordered) orders_ = Descriptor();
  Pool& pool = installation_.pool();
  const Ticket ticket =
      ordered ? pool.adopt(std::move(job), std::move(standby_)) : pool.start(std::move(job));
  Ended ended = pool.wait({&ticket, 1}).second;
  for (const auto& file : files_under(endings_)) {
    if (file.extension() == ".json") ended.result = read_job_result(file);
  }
  return classify_repro(std::move(ended));
}

}  // namespace fxr
