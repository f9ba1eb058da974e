#pragma once

#include <span>

#include "harness/base/files.hpp"
#include "harness/graph/program.hpp"
#include "harness/graph/recording.hpp"
#include "harness/trial/verdict.hpp"

namespace fxr {

using Ticket = std::uint64_t;

struct TrialOptions {
  std::string stop_after{};  ///< a trial that gets past this phase passes
  int attempt = 0;           ///< tells deliberate reruns of one program apart
  double timeout = 0;        ///< 0: the user's limit
  fs::path lower_to{};       ///< a bundle to save the ATen graphs in
  std::map<std::string, std::string> env{};
};

struct Recorded {
  Recording recording;
  Verdict verdict;  ///< of the eager run
};

/// Whatever can try programs: the real compiler, or a fake in the tests of the search.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual Ticket start(const Program& program, const TrialOptions& options) = 0;
  /// Blocks until one of `tickets` has a verdict. That ticket is then spent.
  virtual std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) = 0;
  virtual void cancel(Ticket ticket) = 0;
  /// Without `values`, only small tensors are saved; the others have just their shapes.
  virtual Recorded record(const Program& program, bool values) = 0;
  /// How many trials are worth running at once.
  [[nodiscard]] virtual std::size_t width() const = 0;

  Verdict run(const Program& program, const TrialOptions& options = {}) {
    const Ticket ticket = start(program, options);
    return wait({&ticket, 1}).second;
  }
};

}  // namespace fxr
