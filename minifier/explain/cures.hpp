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
/// Compiled code draws the same random numbers as eager.
Cure eager_random_numbers();
Cure cheaper_backend(const Backend& backend);
/// `kind` is pattern, pass, decomposition or lowering.
Cure without_part(const std::string& kind, const std::string& name);

/// Tries one repro under cures.
using Probe = Runner<Cure>;

/// A trial that gets past the phase `stop_after` passes.
Forwarding<Cure> graph_probe(const Runnable& runnable, const std::string& stop_after,
                             GraphRunner& runner);

/// The first under which it passes, with that run's verdict.
std::optional<std::pair<Cure, Verdict>> first_that_cures(
    const std::vector<Cure>& cures, Probe& probe, const std::function<double()>& seconds_left);

Runnable with_cure(Runnable runnable, const Cure& cure);
bool is_cured(const Runnable& runnable, const Cure& cure, GraphRunner& runner);

}  // namespace fxr
