#include "harness/verdict/verdict.hpp"

#include <fmt/format.h>

#include <array>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr auto kOutcomeNames = std::to_array<std::string_view>(
    {"pass", "crash", "exception", "mismatch", "timeout", "oom", "invalid", "unsupported"});

}  // namespace

std::string_view to_string(Outcome outcome) {
  return kOutcomeNames.at(static_cast<std::size_t>(outcome));
}

std::optional<Outcome> outcome_named(std::string_view name) {
  const auto* found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end()) return std::nullopt;
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

std::string Verdict::summary() const {
  auto said = shorten(first_line(message), 200);
  const auto cause = fmt::format("{}{}{}", signal + exception,
                                 (signal + exception).empty() || said.empty() ? "" : ": ", said);
  switch (outcome) {
    case Outcome::Pass: return message.empty() ? "passes" : "passes: " + message;
    case Outcome::Invalid: return "fails in eager too, so the compiler is not at fault: " + cause;
    case Outcome::Unsupported: return "cannot run here: " + message;
    case Outcome::Mismatch: return said;
    default: return phase.empty() ? cause : fmt::format("{} (phase: {})", cause, phase);
  }
}

bool says_out_of_memory(std::string_view message) {
  return contains_any(message,
                      {"out of memory", "can't allocate memory", "Cannot allocate memory",
                       "std::bad_alloc", "not enough memory", "CUBLAS_STATUS_ALLOC_FAILED"});
}

std::vector<std::string> phases_after(const std::string& phase) {
  static constexpr auto kCompiling =
      std::to_array<std::string_view>({"passes", "lowering", "scheduling", "codegen", "build"});
  const std::string prefix = phase.starts_with("backward ") ? "backward " : "";
  std::vector<std::string> later;
  const auto* found = std::ranges::find(kCompiling, phase.substr(prefix.size()));
  if (found == kCompiling.end())
    return phase == "trace" ? std::vector<std::string>{"passes"} : later;
  for (++found; found != kCompiling.end(); ++found) later.push_back(prefix + std::string(*found));
  later.push_back(prefix + "run");
  return later;
}

}  // namespace fxr
