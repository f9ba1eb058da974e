#include "harness/trial/fresh.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "harness/base/resources.hpp"
#include "harness/formats/repro.hpp"

namespace fxr {
namespace {

/// What is in force when the script imports torch.
Environment at_import(const Program& program, Environment env) {
  for (const auto& [name, value] : program.context.env) env[name] = value;
  return env;
}

}  // namespace

Launch FreshRuns::launch_for(const Program& program) const {
  // A cached graph from another run could hide the failure. One thread only skips start-up work.
  Launch launch{.command = {lab_.python(), "repro.py"},
                .env = {{"TORCHINDUCTOR_FX_GRAPH_CACHE", "0"},
                        {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"},
                        {"TORCHINDUCTOR_COMPILE_THREADS", "1"}}};
  if (!program.context.imports.empty()) launch.env["PYTHONPATH"] = lab_.import_path();
  return launch;
}

void FreshRuns::expect(const Program& like) {
  Launch launch = launch_for(like);
  launch.env = at_import(like, launch.env);
  std::array<int, 2> ends{};
  if (!imports_inductor(like.context) || (standby_ && standby_env_ == launch.env) ||
      pipe2(ends.data(), O_CLOEXEC) != 0)
    return;
  const Descriptor theirs(ends[0]);
  orders_ = Descriptor(ends[1]);
  launch.command[1] = unpacked_workers() / "python/standby.py";
  launch.in = theirs.get();
  standby_ = std::make_unique<Process>(launch, lab_.workspace());
  standby_env_ = launch.env;
}

Ended FreshRuns::run(const Program& program, const fs::path& folder, double timeout) {
  Job job{.launch = launch_for(program),
          .timeout = timeout,
          .memory = total_memory(),
          .folder = folder};
  const bool ready = standby_ && !standby_->poll() && imports_inductor(program.context) &&
                     standby_env_ == at_import(program, job.launch.env);
  const bool isa_works = lab_.facts(program).value("best_isa_works", false);
  if (isa_works) job.launch.env["TORCHINDUCTOR_VEC_ISA_OK"] = "1";
  const auto order = dump_json({{"folder", folder}, {"isa_works", isa_works}});
  if (!ready || write(orders_.get(), order.data(), order.size()) != std::ssize(order))
    return lab_.pool().run(std::move(job));
  orders_ = Descriptor();
  const Ticket ticket = lab_.pool().adopt(std::move(job), std::move(standby_));
  return lab_.pool().wait({&ticket, 1}).second;
}

}  // namespace fxr
