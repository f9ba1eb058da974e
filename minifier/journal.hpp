#pragma once

#include <map>
#include <memory>

#include "harness/graph/store.hpp"
#include "harness/trial/runner.hpp"

namespace fxr {

/// Equal for programs that differ only in their names and in where their data lies.
std::string program_key(const Program& program, TensorStore& store);

/// A runner that never repeats a trial: it keeps each verdict under the content of its program, in
/// memory and in a file. That file is what lets a killed search resume.
class Journal : public Runner {
 public:
  Journal(Runner& runner, TensorStore& store) : runner_(runner), store_(store) {}

  /// Appends verdicts to `path` from now on. With `resume`, first takes over those already there.
  /// They hold only for the same `setup`; another is an InputError.
  void open(const fs::path& path, const std::string& setup, bool resume);

  Ticket start(const Program& program, const TrialOptions& options) override;
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override;
  void cancel(Ticket ticket) override;
  Recorded record(const Program& program, bool values) override {
    return runner_.record(program, values);
  }
  [[nodiscard]] std::size_t width() const override { return runner_.width(); }

  /// How many trials have really run to a verdict.
  [[nodiscard]] std::size_t trials() const { return trials_; }

 private:
  struct Asked {
    std::string key;
    std::vector<std::string> nodes;
  };
  struct Running {
    Ticket ticket;
    int askers;
  };

  void load(const std::string& setup);
  void note(const std::string& key, Verdict verdict, const std::vector<std::string>& nodes);

  Runner& runner_;
  TensorStore& store_;
  fs::path path_;
  /// Blame is kept as positions, since names differ between programs with one key.
  std::map<std::string, Verdict> known_;
  std::map<std::string, Running> running_;
  std::map<Ticket, Asked> asked_;
  Ticket next_ = 0;
  std::size_t trials_ = 0;
};

}  // namespace fxr
