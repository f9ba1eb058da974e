#pragma once

#include "harness/case/case.hpp"
#include "harness/config/merge.hpp"
#include "harness/formats/loaded.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {

/// What `bisect` was given, as a thing to try on any interpreter.
class BisectInput {
 public:
  /// Takes `file`, or else `command`. `graph` is that of --graph. Throws InputError.
  BisectInput(const std::string& file, std::size_t graph, const std::vector<std::string>& command,
              const Flags& flags, Workspace& workspace);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  /// The failures that its case expects on any version, if it is a case.
  [[nodiscard]] std::vector<std::string> known_signatures() const;
  /// Whether its case, if it has one, is meant for this version of torch.
  [[nodiscard]] bool suits(const std::string& torch) const;

  struct Tried {
    Verdict verdict;
    bool flaky = false;  ///< it both passed and failed
  };
  /// A pass is run again `retries` times, and with `repeat_failure` so is a failure. What keeps
  /// this interpreter from running it becomes the verdict.
  [[nodiscard]] Tried try_on(const std::string& python, const std::string& torch,
                             bool repeat_failure) const;

 private:
  Verdict run_graph(Installation& installation) const;
  Verdict run_program(Installation& installation) const;

  std::optional<Case> case_;
  Settings settings_;
  TensorStore store_;
  std::optional<Loaded> graphs_;
  std::vector<std::string> arguments_;  ///< to Python, if it is a program
};

}  // namespace fxr
