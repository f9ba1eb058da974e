#pragma once

#include <functional>
#include <map>
#include <span>

#include "harness/base/error.hpp"
#include "harness/base/files.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

using Ticket = std::uint64_t;

struct TrialOptions {
  std::string stop_after{};  ///< a trial that gets past this phase passes
  int attempt = 0;           ///< tells deliberate reruns of one candidate apart
  double timeout = 0;        ///< 0: the user's limit
  double loop_limit = 0;     ///< for the eager run of a graph that has a loop; 0: none
  fs::path save_to{};        ///< a folder for the trial to leave more than a verdict in
  std::map<std::string, std::string> env{};
};

/// Trials that have been started, whatever they are of.
class Trials {
 public:
  virtual ~Trials() = default;

  /// Blocks until one of `tickets` has a verdict. That ticket is then spent.
  virtual std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) = 0;
  virtual void cancel(Ticket ticket) = 0;
  /// How many trials are worth running at once.
  [[nodiscard]] virtual std::size_t width() const = 0;
};

/// Whatever can try candidates: the real compiler, a user's command, or a fake in a test.
template <typename T>
class Runner : public Trials {
 public:
  virtual Ticket start(const T& candidate, const TrialOptions& options) = 0;

  Verdict run(const T& candidate, const TrialOptions& options = {}) {
    const Ticket ticket = start(candidate, options);
    try {
      return wait({&ticket, 1}).second;
    } catch (const Interrupted&) {
      cancel(ticket);
      throw;
    }
  }
};

/// A runner whose candidates `start` turns into trials of another.
template <typename T, typename Base = Runner<T>>
class Forwarding : public Base {
 public:
  using Start = std::function<Ticket(const T&, const TrialOptions&)>;

  Forwarding(Trials& trials, Start start) : trials_(trials), start_(std::move(start)) {}

  Ticket start(const T& candidate, const TrialOptions& options) override {
    return start_(candidate, options);
  }
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override {
    return trials_.wait(tickets);
  }
  void cancel(Ticket ticket) override { trials_.cancel(ticket); }
  [[nodiscard]] std::size_t width() const override { return trials_.width(); }

 private:
  Trials& trials_;
  Start start_;
};

}  // namespace fxr
