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
/// One for each pass that `cure` switched off in the run that printed `log`, in their order.
std::vector<Cure> narrower_cures(const Cure& cure, const std::string& log);
Cure scalar_kernels();
Cure cheaper_backend(const Backend& backend);
/// The compiler bisector's switches: only the first `last` + 1 steps of `subsystem` are taken.
Environment bisector_limit(const std::string& subsystem, std::int64_t last);

Runnable with_cure(Runnable runnable, const Cure& cure);
bool is_cured(const Runnable& runnable, const Cure& cure, GraphRunner& runner);

}  // namespace fxr
