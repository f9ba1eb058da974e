#pragma once

#include "harness/config/settings.hpp"
#include "harness/trial/pool.hpp"

namespace fxr {

/// Tries programs on the real compiler of one Python installation.
class Lab : public Runner {
 public:
  Lab(const Settings& settings, Pool& pool);
  /// Removes the values that it has recorded.
  ~Lab() override;
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;

  Ticket start(const Program& program, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  Recorded record(const Program& program, bool values) override;
  [[nodiscard]] std::size_t width() const override { return width_; }

  /// Starts importing torch, so that the time overlaps with reading or capturing the input.
  void start_worker(const Program& like) { pool_.warm(python_worker(like), {}); }
  /// The versions and hardware that `program` is tried with.
  Json facts(const Program& program);
  /// The same for a CPU graph, with the compiler and the vector ISA, which take time to find.
  Json toolchain_facts();

  /// Makes `job` wait for room on one of the GPUs.
  void place_on_gpu(Job& job, const Program& program);

  [[nodiscard]] Launch python_worker(const Program& program) const;
  /// The PYTHONPATH on which the user's modules are found.
  [[nodiscard]] std::string import_path() const;
  [[nodiscard]] const std::string& python() const { return python_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] double timeout() const { return settings_.timeout.value_or(kDefaultTimeout); }
  [[nodiscard]] std::int64_t memory_limit() const;
  Pool& pool() { return pool_; }
  Workspace& workspace() { return workspace_; }

 private:
  struct Started {
    std::vector<std::string> nodes;
    bool eager_is_tested = false;
  };

  struct Built {
    std::string path;
    std::string failure;
  };

  const Built& libtorch_worker(const Program& program);
  /// Why `program` cannot run here, or "".
  std::string gap(const Program& program);
  Job job_for(const Program& program, const std::string& kind, const TrialOptions& options);

  Settings settings_;
  Workspace& workspace_;
  std::string python_;
  std::size_t width_;
  Pool& pool_;
  std::map<bool, Built> libtorch_workers_;  ///< by whether it has CUDA
  std::vector<fs::path> recordings_;
  std::map<Ticket, Started> started_;
  std::map<Ticket, Verdict> refused_;
};

/// A program that stands for any on a GPU, to choose a worker by.
Program any_gpu_program();

/// The interpreter that `--python` means.
std::string choose_python(const std::string& given);

}  // namespace fxr
