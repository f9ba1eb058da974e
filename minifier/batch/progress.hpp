#pragma once

#include "harness/base/progress.hpp"
#include "harness/pool/pool.hpp"
#include "minifier/batch/batch.hpp"

namespace fxr {

/// While one lives, the terminal shows a bar for the whole batch and a line for each failure. What
/// the reductions themselves say is left out, unless it is `verbose`.
class BatchProgress {
 public:
  BatchProgress(Pool& pool, std::size_t total, const std::vector<FailureResult>& earlier,
                bool verbose);
  ~BatchProgress();
  BatchProgress(const BatchProgress&) = delete;
  BatchProgress& operator=(const BatchProgress&) = delete;

  void add(const FailureResult& found);

 private:
  Pool& pool_;
  std::function<void()> other_status_;
  bool verbose_;
  std::size_t total_;
  std::size_t earlier_;
  std::size_t done_;
  std::size_t bugs_;
  Stopwatch clock_;
  Stopwatch since_status_;
};

/// `[####      ] 12/30 failures, 3 bugs, about 4 min left`. `fresh` of those that are `done` have
/// taken `seconds`.
std::string batch_status(std::size_t done, std::size_t total, std::size_t bugs, std::size_t fresh,
                         double seconds);

}  // namespace fxr
