#include "minifier/target.hpp"

#include <boost/regex.hpp>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {

Filter::Filter(const std::string& regex, std::string text) : text_(std::move(text)) {
  if (regex.empty()) return;
  try {
    // std::regex recurses, and overflows the stack on a long log.
    matches_ = [pattern = boost::regex(regex)](const std::string& said) {
      return boost::regex_search(said, pattern, boost::match_not_dot_newline);
    };
  } catch (const boost::regex_error& error) {
    throw InputError("--match", error.what());
  }
}

bool Filter::accepts(const Verdict& verdict) const {
  if (!matches_ && text_.empty()) return true;
  const auto said =
      join({verdict.signature, verdict.signal + verdict.exception + ": " + verdict.message,
            verdict.stack, verdict.log},
           "\n");
  return contains(said, text_) && (!matches_ || matches_(said));
}

Verdict Target::aligned(Verdict other) const {
  const auto wild = [](const Verdict& of) { return one_of(of.signal, {"SIGSEGV", "SIGBUS"}); };
  if (wild(verdict) && wild(other) &&
      replace_all(other.signature, other.signal, verdict.signal) == verdict.signature) {
    other.signal = verdict.signal;
    other.signature = verdict.signature;
  }
  return other;
}

std::string Target::last_phase() const {
  // Time and memory run out a phase sooner or later, depending on the graph and the machine.
  const bool exhausted = verdict.outcome == Outcome::Timeout || verdict.outcome == Outcome::Oom;
  if (!exhausted || phases_after(verdict.phase).empty()) return verdict.phase;
  return std::string(verdict.phase.starts_with("backward ") ? "backward " : "") +
         (verdict.phase.ends_with("build") ? "build" : "codegen");
}

}  // namespace fxr
