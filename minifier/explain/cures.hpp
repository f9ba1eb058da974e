#pragma once

#include "harness/process/workspace.hpp"
#include "harness/trial/graph_runner.hpp"

namespace fxr {

/// A change to the compiler under which a failure may go away. Two wrong results look alike, and
/// what tells them apart is what cures them.
struct Cure {
  std::string name;                  ///< as in "it passes without vector kernels"
  const Backend* backend = nullptr;  ///< a cheaper one
  std::map<std::string, Arg> config{};
  Environment env{};
};

/// Those that keep Inductor, cheapest to try first.
std::vector<Cure> inductor_cures();
/// One for each pass that was switched off in the run that printed `log`, in their order.
std::vector<Cure> narrower_cures(const std::string& log);
Cure scalar_kernels();
Cure cheaper_backend(const Backend& backend);
/// `kind` is pattern, pass, decomposition or lowering.
Cure without_part(const std::string& kind, const std::string& name);

/// Tries one repro under cures.
using Probe = Runner<Cure>;

class GraphProbe : public Probe {
 public:
  /// A trial that gets past the phase `stop_after` passes.
  GraphProbe(const Runnable& runnable, std::string stop_after, GraphRunner& runner)
      : runnable_(runnable), stop_after_(std::move(stop_after)), runner_(runner) {}

  Ticket start(const Cure& cure, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override {
    return runner_.wait(tickets);
  }
  void cancel(Ticket ticket) override { runner_.cancel(ticket); }
  [[nodiscard]] std::size_t width() const override { return runner_.width(); }

 private:
  const Runnable& runnable_;
  std::string stop_after_;
  GraphRunner& runner_;
};

/// The first under which it passes, with that run's verdict.
std::optional<std::pair<Cure, Verdict>> first_that_cures(
    const std::vector<Cure>& cures, Probe& probe, const std::function<double()>& seconds_left);

Runnable with_cure(Runnable runnable, const Cure& cure);
bool is_cured(const Runnable& runnable, const Cure& cure, GraphRunner& runner);

}  // namespace fxr
