#pragma once

#include "harness/config/settings.hpp"
#include "harness/graph/store.hpp"
#include "harness/pool/pool.hpp"
#include "harness/trial/graph_runner.hpp"

namespace fxr {

/// One Python with its torch. It tries graphs on the real compiler.
class Installation : public GraphRunner {
 public:
  Installation(const Settings& settings, Pool& pool);
  /// Removes the values that it has recorded.
  ~Installation() override;
  Installation(const Installation&) = delete;
  Installation& operator=(const Installation&) = delete;

  Ticket start(const Runnable& runnable, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  Recorded record(const Runnable& runnable, bool values) override;
  [[nodiscard]] std::size_t width() const override { return width_; }
  /// Whether jobs that may turn out to be needless can run without slowing down the others.
  [[nodiscard]] bool has_spare_cores() const { return width_ >= 4; }

  /// Starts importing torch, so that the time overlaps with reading or capturing the input.
  void start_worker(const Runnable& like) { pool_.warm(python_worker(like), {}); }
  /// The same, and gets ready for many trials of graphs like this one.
  void expect_trials(const Runnable& like);
  /// Stops the builds that were begun for those trials. One that needs them makes them itself.
  void expect_no_kernels(const Runnable& like);
  /// The versions and hardware that `runnable` is tried with.
  Json facts(const Runnable& runnable);
  /// The same for a CPU graph, with the compiler and the vector ISA, which take time to find.
  Json toolchain_facts();

  /// Makes `job` wait for room on one of the GPUs. `streams` says that it may use several.
  void place_on_gpu(Job& job, const Runnable& runnable, bool streams = false);

  Job job_for(const Runnable& runnable, Json request, double timeout);
  [[nodiscard]] Launch python_worker(const Runnable& runnable) const;
  /// What every worker is started with, before a graph or a confinement adds to it.
  [[nodiscard]] Launch bare_worker() const;
  /// Graphs that need nothing special are forked from `worker` from now on. That saves a second
  /// import of torch where a program's jobs need that one anyway.
  void share_worker(Launch worker) { shared_ = std::move(worker); }
  /// The folders of Inductor's kernels and of its precompiled headers.
  const std::vector<std::string>& caches();
  /// The PYTHONPATH on which the user's modules are found.
  [[nodiscard]] std::string import_path() const;
  [[nodiscard]] const std::string& python() const { return python_; }
  /// Works with the interpreter of the user's program from now on, unless the user has named one.
  /// Returns whether that is another than before.
  bool follow_python(const fs::path& python);
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] double timeout() const { return settings_.timeout.value_or(kDefaultTimeout); }
  [[nodiscard]] std::int64_t memory_limit() const;
  Pool& pool() { return pool_; }
  Workspace& workspace() { return workspace_; }
  /// Holds the tensors of whatever is read for it, and lasts as long as the workspace.
  TensorStore& store() { return store_; }

 private:
  struct Started {
    std::vector<std::string> nodes;
    std::vector<std::string> ops;  ///< of each node; for a getitem, that of what it unpacks
    bool eager_is_tested = false;
  };

  struct Built {
    std::string path;
    std::string failure;
  };

  const Built& libtorch_worker(const Runnable& runnable);
  /// The verdict on a graph that cannot run here.
  std::optional<Verdict> refusal(const Runnable& runnable);

  Settings settings_;
  Workspace& workspace_;
  TensorStore store_;
  std::string python_;
  std::size_t width_;
  Pool& pool_;
  std::map<bool, Built> libtorch_workers_;  ///< by whether it has CUDA
  std::vector<fs::path> recordings_;
  std::map<Ticket, Started> started_;
  std::map<Ticket, Verdict> refused_;
  std::function<void()> after_next_trial_;
  std::optional<Launch> shared_;
  std::vector<std::string> caches_;
};

/// Without one there is no need to start torch to ask about GPUs.
bool has_gpu_driver();

/// A graph that stands for any on a GPU, to choose a worker by.
Runnable any_gpu_graph();

/// The interpreter that `--python` means.
std::string choose_python(const std::string& given);

}  // namespace fxr
