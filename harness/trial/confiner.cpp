#include "harness/trial/confiner.hpp"

#include "harness/base/text.hpp"

namespace fxr {

Confiner::Confiner(Installation& installation, bool wants_gpu)
    : workspace_(installation.workspace()),
      worker_(installation.bare_worker()),
      sandbox_(installation.settings().sandbox, workspace_) {
  if (!sandbox_.confines() && installation.settings().sandbox != "off") {
    throw Unavailable(
        "that takes more runs of it, some with lines missing, and nothing here can keep those from "
        "your files. Install bubblewrap, use a kernel with Landlock, or accept the risk with "
        "--no-sandbox");
  }
  caches_ = installation.caches();
  for (const auto& cache : caches_) make_directory(cache);
  gpu_ = wants_gpu && has_gpu_driver() && installation.facts(any_gpu_graph()).at("gpus") > 0;
}

bool Confiner::sets(std::string_view variable) {
  return one_of(variable, {"TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR",
                           "TORCHINDUCTOR_COMPILE_THREADS", "TORCH_COMPILE_DEBUG", "HF_HUB_OFFLINE",
                           "CUDA_VISIBLE_DEVICES"});
}

Launch Confiner::confined(Launch launch, Sandbox::Rights rights) const {
  rights.gpu = gpu_;
  rights.writable.insert(rights.writable.end(), caches_.begin(), caches_.end());
  rights.writable.push_back(workspace_.path());
  launch.name = launch.command.at(0);
  launch.command = sandbox_.around(launch.command, rights);
  launch.env.insert({{"FXREDUCE_WRITABLE", dump_json(rights.writable)},
                     {"TMPDIR", workspace_.path()},
                     {"TORCHINDUCTOR_CACHE_DIR", caches_[0]},
                     // Where Inductor puts it.
                     {"TRITON_CACHE_DIR", caches_[0] + "/triton/0"},
                     {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                     {"TORCH_COMPILE_DEBUG", "0"},
                     {"FXREDUCE_HEADERS", caches_[1]},
                     // Its own cache could not be written.
                     {"CCACHE_DISABLE", "1"},
                     {"HF_HUB_OFFLINE", "1"}});
  if (!gpu_) launch.env["CUDA_VISIBLE_DEVICES"] = "";
  return launch;
}

Launch Confiner::parent(const Environment& env, const std::vector<std::string>& unset) const {
  Launch launch = worker_;
  for (const auto& [name, value] : env) {
    if (!sets(name)) launch.env[name] = value;
  }
  launch.unset.insert(launch.unset.end(), unset.begin(), unset.end());
  return forking(std::move(launch));
}

Launch Confiner::forking(Launch launch) const {
  launch.cwd = workspace_.path();
  return confined(std::move(launch), {});
}

Launch Confiner::alone(Launch launch, const std::vector<std::string>& writable) const {
  const auto own = workspace_.new_folder("confined");
  launch.env["FXREDUCE_CONFINED"] = own;
  const auto folder =
      launch.env.try_emplace("FXREDUCE_FOLDER", fs::current_path() / launch.cwd).first->second;
  return confined(std::move(launch),
                  {.writable = writable, .layers = own / "layers", .folder = folder});
}

}  // namespace fxr
