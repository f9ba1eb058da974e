#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/error.hpp"
#include "harness/base/repro.hpp"
#include "harness/verdict/frames.hpp"

namespace fxr {

enum class Outcome : std::uint8_t {
  Pass,
  Crash,
  Exception,
  Mismatch,
  Timeout,
  Oom,
  Invalid,      ///< eager rejects the graph, so it says nothing about the compiler
  Unsupported,  ///< this installation cannot run it
};

std::string_view to_string(Outcome outcome);
std::optional<Outcome> outcome_named(std::string_view name);

struct Verdict {
  Outcome outcome = Outcome::Pass;
  std::string phase{};
  std::string signal{};     ///< `SIGSEGV`, for a crash
  std::string exception{};  ///< the innermost one's type
  std::string message{};
  std::string signature{};  ///< what same_failure() compares
  Frames frames{};
  std::string detail{};  ///< shown after the frames: a native stack, or a finding
  std::string log{};
  /// Groups of nodes that the compiler was busy with, the likeliest first.
  std::vector<std::vector<std::string>> blame{};
  std::vector<std::string> unknown_config{};  ///< settings that this torch does not have
  double seconds = 0;
  Need need = Need::Other;              ///< what is missing, if it is unsupported
  bool of_system = false;               ///< the exception came from a file, a socket or the like
  std::optional<FairTest> fair_test{};  ///< of a wrong result, if it has one
  Json answer{};                        ///< of a job that was asked for more than a verdict

  /// Whether this is a failure of the thing under test, which can be minified.
  [[nodiscard]] bool failed() const {
    return outcome != Outcome::Pass && outcome != Outcome::Invalid &&
           outcome != Outcome::Unsupported;
  }
  [[nodiscard]] std::string stack() const { return render(frames) + detail; }
  /// One line for a person.
  [[nodiscard]] std::string summary() const;
  /// Whether damaged memory could be behind it.
  [[nodiscard]] bool is_memory_fault() const {
    return signal == "SIGSEGV" || signal == "SIGBUS" || signal == "SIGABRT";
  }
};

/// Whether an exception's message is an allocator's refusal, on the host or a GPU.
bool says_out_of_memory(std::string_view message);

/// The phases after `phase`. A trial that reaches one can no longer fail in `phase`.
std::vector<std::string> phases_after(const std::string& phase);

}  // namespace fxr
