#pragma once

#include "minifier/explain/cures.hpp"
#include "minifier/source/jobs.hpp"

namespace fxr {

/// How a program's failure is brought out, and told from others like it.
struct Criteria {
  Verdict failure{};
  const Backend* backend = nullptr;  ///< the cheapest that shows it; null: as the program says
  std::optional<Cure> cure{};        ///< under which the program must pass
  std::optional<Cure> no_cure{};     ///< under which it must still fail, as the original does
  /// Uncompiled, it must not depend on which random numbers a compiled call draws.
  bool other_numbers = false;
  bool no_draws = false;       ///< its compiled calls must draw no random numbers at all
  bool also_backward = false;  ///< uncompiled, a backward pass that it only defines must work
  bool poison = false;         ///< uncompiled, it must not depend on unwritten memory
  /// It uses a GPU, but also passes uncompiled on the CPU, where a run needs no CUDA context.
  bool screens_on_cpu = false;
  double uncompiled_seconds = 0;
  /// Another error that the program has uncompiled, where the failure would be or later.
  std::optional<Verdict> uncompiled_error{};

  /// Whether a run of `source` has had the failure, in the user's words or in made-up ones.
  [[nodiscard]] bool is_met_by(const Verdict& verdict, const Source& source) const;
  /// Whether the failure is the program's own check, which chance or rounding could also fail.
  [[nodiscard]] bool is_checked() const;
  /// For a run that must not have the failure.
  [[nodiscard]] bool counts_as_pass(const Verdict& verdict) const;
  /// Whether only a repro, and not each candidate, must pass uncompiled on the GPU too. No
  /// uncompiled run can raise an error of the compiler's.
  [[nodiscard]] bool screen_suffices() const;
  /// Whatever in it can change a verdict.
  [[nodiscard]] std::string key() const;
};

/// Tries a program in a few runs. It must pass uncompiled, which rules out most candidates
/// quickly. Then it is compiled. If it fails as the criteria say, the cure must still cure it.
/// A program that is screened on the CPU has its uncompiled run on the GPU only after it has
/// failed.
class SourceRunner : public Runner<Source> {
 public:
  SourceRunner(ProgramJobs& jobs, Installation& installation)
      : jobs_(jobs), installation_(installation) {}

  Ticket start(const Source& source, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  [[nodiscard]] std::size_t width() const override { return installation_.width(); }

  /// For a run with no compiler. A candidate that takes far longer than the last one is stuck.
  [[nodiscard]] double uncompiled_limit() const;

  Criteria criteria;

 private:
  struct Trial {
    enum class Step : std::uint8_t { Screened, Uncompiled, Compiled, Cured, NotCured };

    Source source;
    TrialOptions options;
    Step step = Step::Uncompiled;
    Ticket job = 0;
    double uncompiled_seconds = 0;
    Verdict compiled{};
  };

  [[nodiscard]] SourceRequest request_for(Trial::Step step) const;

  /// Starts the trial's next run, or gives its verdict.
  std::optional<Verdict> advance(Trial& trial, Verdict verdict);

  ProgramJobs& jobs_;
  Installation& installation_;
  std::map<Ticket, Trial> trials_;
  Ticket next_ = 0;
};

}  // namespace fxr
