#pragma once

#include "harness/verdict/verdict.hpp"

namespace fxr {

/// The gist of an error message: its telling line, with numbers, paths, quoted names and bracketed
/// details masked, since these change as a graph shrinks.
std::string mask_message(std::string_view message);

/// `functions` are the names on the stack, innermost first. The verdict may have no phase.
std::string make_signature(const Verdict& verdict, const std::vector<std::string>& functions);

/// Adds a *site* to the signature of a crash in a kernel or of a wrong result: the ops of that
/// kernel, or those that gave that result. Nothing else tells such failures apart.
void add_site(Verdict& verdict, const std::vector<std::string>& ops);
std::string without_site(const std::string& signature);
std::string without_functions(const std::string& signature);

/// Whether two signatures can be of one failure. A part that only one of them has is not compared:
/// a script's failure has no phase, and a case need not name a site.
bool same_failure(std::string_view a, std::string_view b);

/// How much two verdicts must have in common.
enum class Match : std::uint8_t {
  /// The second is from another process than the first, with another heap and other callers.
  Cause,
  Signature,
  /// Also the words of the message that a signature masks, which is all that tells two checks
  /// apart.
  Wording,
};

/// Whether `seen` is the failure that is `expected`. It is false if either has not failed.
bool same_failure(const Verdict& expected, const Verdict& seen, Match match = Match::Signature);

/// Whether a kernel has faulted on a GPU, which any later call of the program may report.
bool is_cuda_fault(const Verdict& verdict);

}  // namespace fxr
