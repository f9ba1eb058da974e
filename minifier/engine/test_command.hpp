#pragma once

#include "harness/pool/pool.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// A user's shell command that judges repros, as in C-Vise: it runs in a folder that holds one as
/// repro.py, and exits with 0 if that is still interesting.
class TestCommand : public Runner<Repro> {
 public:
  TestCommand(const std::string& command, Environment env, Pool& pool, std::size_t width,
              double usual_limit);

  Ticket start(const Repro& repro, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  [[nodiscard]] std::size_t width() const override { return width_; }
  /// How it ended and what it printed, if it has run and has never exited with 0. Otherwise "".
  [[nodiscard]] std::string complaint() const { return has_succeeded_ ? "" : first_refusal_; }

 private:
  bool has_succeeded_ = false;
  std::string first_refusal_;
  Launch launch_;
  Pool& pool_;
  std::size_t width_;
  double usual_limit_;
  std::map<Ticket, fs::path> folders_;
};

/// The verdict on a repro that the command finds interesting.
Verdict interesting();

/// Has each candidate judged by its repro.
template <typename T>
Forwarding<T> by_repro(Subject<T>& subject, Runner<Repro>& judge) {
  return {judge, [&subject, &judge](const T& candidate, const TrialOptions& options) {
            return judge.start(subject.repro({candidate, interesting()}), options);
          }};
}

}  // namespace fxr
