#pragma once

#include "harness/verdict/target.hpp"
#include "minifier/explain/cures.hpp"

namespace fxr {

/// A pattern, pass, decomposition or lowering of the compiler.
struct Part {
  std::string kind;
  std::string name;
  std::string file;   ///< as in `torch/_inductor/lowering.py`
  std::string group;  ///< its subsystem, as PyTorch's compiler bisector names it
};

struct Diagnosis {
  std::vector<std::pair<std::string, Verdict>> by_backend{};  ///< eager, aot_eager and inductor
  std::optional<Part> part{};                    ///< the first without which the repro passes
  std::map<std::string, std::string> kernels{};  ///< generated code, by the name of its file
  bool needs_vector_kernels = false;
  std::string sanitizer{};  ///< what compute-sanitizer says
};

struct Question {
  const Verdict& verdict;
  Filter filter{};
  bool under_inductor = true;  ///< the repro names no other backend
  bool under_trees = false;    ///< it names the backend that has only CUDA graph trees
  bool steady = true;  ///< switching parts off says nothing about a failure that comes and goes
  bool vectorised = false;  ///< it runs on the CPU, where Inductor emits vector kernels
  double seconds = 0;
  fs::path notes{};  ///< an empty folder that trials can write to
};

/// Fills in `diagnosis` step by step, so that what has been found outlasts an interrupt.
void diagnose(const Question& question, Probe& probe, Diagnosis& diagnosis);

/// The parts that a compile has used, from the `notes` that it has left. Those that say the most
/// about a bug come first.
std::vector<Part> parts_used(const fs::path& notes);

/// Under which a bug in this part does not show.
Cure cure_for(const Part& part);

/// A cure for each pattern and pass that changes a graph of the probe's. `notes` is an empty
/// folder.
std::vector<Cure> rewrites_used(Probe& probe, const fs::path& notes);

/// The first stage under which a graph fails as it does.
std::string_view stage_at_fault(const Runnable& runnable, const Verdict& verdict,
                                const Filter& filter, GraphRunner& runner);

}  // namespace fxr
