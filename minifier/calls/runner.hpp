#pragma once

#include "harness/cudagraph/runtime.hpp"
#include "harness/verdict/target.hpp"

namespace fxr {

/// A finding as a failure. Its signature is the invariant, and how the tensor was kept.
Verdict verdict_on(const Finding& finding);

/// Tries scenarios on one runtime. A scenario can have many findings, so the verdict is the one
/// that is being looked for, or else a pass.
class ScenarioRunner : public Runner<Scenario> {
 public:
  ScenarioRunner(std::string runtime, Filter filter, Installation& installation)
      : runtime_(std::move(runtime)), filter_(std::move(filter)), installation_(installation) {}

  /// From now on looks for the most telling of these findings that the filter accepts, if any.
  const std::optional<Finding>& look_for_one_of(const CheckReport& report);
  [[nodiscard]] const std::optional<Finding>& wanted() const { return wanted_; }

  Ticket start(const Scenario& scenario, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  [[nodiscard]] std::size_t width() const override {
    return runtime_ == "model" ? 1 : installation_.width();
  }

 private:
  struct Started {
    Scenario scenario;
    std::optional<Ticket> job{};  ///< none if the model has settled it
    Verdict verdict{};
  };

  [[nodiscard]] Verdict pick(const CheckReport& report) const;

  std::string runtime_;
  Filter filter_;
  Installation& installation_;
  std::optional<Finding> wanted_;
  std::map<Ticket, Started> started_;
  Ticket next_ = 0;
};

}  // namespace fxr
