#include "harness/verdict/target.hpp"

#include <boost/regex.hpp>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/signature.hpp"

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
            verdict.stack(), verdict.log},
           "\n");
  return contains(said, text_) && (!matches_ || matches_(said));
}

Target::Target(Verdict verdict, Filter filter)
    : verdict_(std::move(verdict)), filter_(std::move(filter)) {
  verdict_.signature = without_site(verdict_.signature);
}

bool Target::hit_by(const Verdict& other) const {
  return same_failure(verdict_, other) && filter_.accepts(other);
}

std::string Target::last_phase() const {
  // Time and memory run out a phase sooner or later, depending on the graph and the machine.
  const bool exhausted = verdict_.outcome == Outcome::Timeout || verdict_.outcome == Outcome::Oom;
  if (!exhausted || phases_after(verdict_.phase).empty()) return verdict_.phase;
  return std::string(verdict_.phase.starts_with("backward ") ? "backward " : "") +
         (verdict_.phase.ends_with("build") ? "build" : "codegen");
}

}  // namespace fxr
