#pragma once

#include "harness/trial/lab.hpp"

namespace fxr {

/// Lets a user's shell command judge candidates, as in C-Vise: it runs in a folder that holds the
/// candidate as repro.py, and exits with 0 if that is still interesting.
class TestCommand : public Runner {
 public:
  TestCommand(std::string command, Lab& lab) : command_(std::move(command)), lab_(lab) {}

  Ticket start(const Program& program, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  Recorded record(const Program& program, bool values) override {
    return lab_.record(program, values);
  }
  [[nodiscard]] std::size_t width() const override { return lab_.width(); }

 private:
  std::string command_;
  Lab& lab_;
  std::map<Ticket, fs::path> folders_;
};

}  // namespace fxr
