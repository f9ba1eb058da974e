#include "harness/verdict/signature.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

constexpr std::size_t kSignatureFrames = 2;
constexpr std::size_t kSignatureLength = 160;
constexpr std::string_view kKernelFault = "kernel fault";

/// The end of the token that starts at `start`. Spaces inside brackets or quotes do not end it.
std::size_t token_end(std::string_view line, std::size_t start) {
  int depth = 0;
  std::size_t at = start;
  for (; at < line.size() && (depth > 0 || line[at] != ' '); ++at) {
    const char c = line[at];
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (at == start && (c == '\'' || c == '"'))
      at = std::min(line.find(c, at + 1), line.size() - 1);
  }
  return at;
}

/// A plain word, or a dotted name such as `aten.add.Tensor`, without punctuation after it.
std::string_view as_word(std::string_view token) {
  token = token.substr(0, token.find_last_not_of(".,:;!?") + 1);
  const bool plain = !token.empty() && (is_letter(token[0]) || token[0] == '_') &&
                     std::ranges::all_of(token, [](char c) {
                       return is_letter(c) || contains("_.-'+", {&c, 1});
                     });
  return plain ? token : "";
}

/// Where the first line is always the same, the line that tells one fault from another.
std::string_view telling_line(std::string_view message) {
  const auto first = first_line(message);
  if (const auto at = message.find(" error: ");
      first.starts_with("C++ compile error") && at != std::string_view::npos) {
    return first_line(message.substr(at + 1));
  }
  // Triton's errors start with a position and quote the kernel.
  if (first.starts_with("at ") && first.ends_with(':')) return lines(trim(message)).back();
  return first;
}

/// CUDA reports an error at whichever call comes next, through whichever library made that call.
std::string_view sticky_cuda_error(std::string_view message) {
  // What follows these says nothing about the error: advice on assertions, or the user's own code.
  for (const auto* tail : {"Compile with `TORCH_USE_CUDA_DSA`", " Stack trace:"})
    message = message.substr(0, message.find(tail));
  // Which of these a kernel's fault is called depends on who asks first, and on the driver.
  if (contains(message, "CUDA") &&
      contains_any(message, {"device-side assert", "illegal memory access", "misaligned address",
                             "illegal instruction", "unspecified launch failure"}))
    return kKernelFault;
  // Inside a capture too: the first refusal is often replaced by one from ending the capture.
  if (contains(message, "CUDA") && contains_any(message, {"captur", "Captur"})) return "capture";
  return {};
}

std::string_view kind_of_mismatch(std::string_view said) {
  if (contains(said, " is an alias of input ")) return "aliasing";
  if (contains(said, ": no error")) return "no error";
  return contains(said, "wrong type") ? "shape or dtype" : "values";
}

std::string crash_detail(const Verdict& verdict) {
  // Which of glibc's checks notices a damaged heap, and when, is a matter of luck.
  if (verdict.signal == "SIGABRT" &&
      contains_any(verdict.message, {"malloc", "free", "corrupt", "munmap_chunk"}))
    return ": damaged heap";
  return verdict.message.empty() ? "" : ": " + mask_message(verdict.message);
}

/// `CAUSE in PHASE: GIST @ FUNCTIONS [SITE]`, in which all but the cause may be missing.
struct Parts {
  std::string_view cause;
  std::optional<std::string_view> phase{};
  std::optional<std::string_view> gist{};
  std::optional<std::string_view> functions{};
  std::optional<std::string_view> site{};
};

Parts parts_of(std::string_view signature) {
  const auto split_off = [&](std::string_view separator) -> std::optional<std::string_view> {
    const auto at = signature.find(separator);
    if (at == std::string_view::npos) return std::nullopt;
    return std::exchange(signature, signature.substr(0, at)).substr(at + separator.size());
  };
  Parts parts;
  if (signature.ends_with(']')) parts.site = split_off(" [");
  parts.functions = split_off(" @ ");
  parts.gist = split_off(": ");
  // The error for a dead output of a CUDA graph goes on to quote the code that made it.
  if (parts.gist) parts.gist = parts.gist->substr(0, parts.gist->find(" Stack trace"));
  parts.phase = split_off(contains(signature, " while ") ? " while " : " in ");
  parts.cause = signature;
  return parts;
}

/// One list may be the start of the other.
bool same_functions(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  return a.empty() || a == b || b.starts_with(std::string(a) + " < ");
}

/// A masked part may be a plain word in another run, as a node `add_2` becomes `add`.
bool same_gist(std::string_view a, std::string_view b) {
  constexpr std::ptrdiff_t kFewWords = 3;
  const auto words = split(a, ' ');
  const bool says_enough = std::ssize(words) > kFewWords;
  return std::ranges::equal(words, split(b, ' '), [&](auto ours, auto theirs) {
    return ours == theirs || (says_enough && (ours == "#" || theirs == "#"));
  });
}

bool same_cause(std::string_view a, std::string_view b) {
  // A wild address gives one or the other by what happens to lie there.
  const auto wild = [](std::string_view cause) { return one_of(cause, {"SIGSEGV", "SIGBUS"}); };
  // An exception of C++ has another name once it has reached Python.
  const auto renamed = [](std::string_view in_cpp, std::string_view in_python) {
    return contains(in_cpp, "::") && !contains(in_python, "::") && in_python.ends_with("Error");
  };
  // Stored cases call a kernel's fault by the name that it had in their run.
  const auto on_gpu = [](std::string_view cause) {
    return cause.starts_with("CUDA ") && cause != "CUDA capture";
  };
  // Autotuning notes that each of its kernels has faulted, and from then on runs none of them.
  const auto remembered = [&](std::string_view fault, std::string_view later) {
    return on_gpu(fault) && later == "NoValidChoicesError";
  };
  return a == b || remembered(a, b) || remembered(b, a) || (wild(a) && wild(b)) ||
         (on_gpu(a) && on_gpu(b)) || renamed(a, b) || renamed(b, a);
}

std::set<std::string> words_of(const Verdict& verdict) {
  std::string line(first_line(verdict.message));
  std::set<std::string> words;
  // A guard that has failed is known by its operators.
  for (const auto word : split(line, ' ')) {
    if (one_of(word, {"==", "!=", "<=", ">=", "//", "%"})) words.emplace(word);
  }
  std::ranges::replace_if(
      line, [](char c) { return !is_word(c); }, ' ');
  for (const auto word : split(line, ' ')) {
    if (!word.empty() && std::ranges::none_of(word, is_digit)) words.emplace(word);
  }
  return words;
}

bool could_have_one_cause(const Verdict& expected, const Verdict& seen) {
  // Damage to memory shows in many ways, and gmpy2 turns SIGFPE into an abort.
  if (expected.outcome == Outcome::Crash)
    return seen.signal == expected.signal || one_of(expected.signal, {"SIGABRT", ""}) ||
           (expected.is_memory_fault() && seen.is_memory_fault());
  if (expected.outcome != Outcome::Exception) return true;
  // A test runner puts a failed assertion in words of its own.
  if (is_failed_assertion(expected) && is_failed_assertion(seen)) {
    const Frame& ours = *users_frame(expected.frames);
    const Frame& theirs = *users_frame(seen.frames);
    if (ours.line == theirs.line &&
        fs::path(theirs.file).filename() == fs::path(ours.file).filename())
      return true;
  }
  // A program calls what was compiled from other functions than a trial does.
  return same_failure(expected.signature, seen.phase.ends_with("run")
                                              ? without_functions(seen.signature)
                                              : seen.signature);
}

}  // namespace

std::string mask_message(std::string_view message) {
  const auto line = telling_line(message);
  std::vector<std::string> words;
  for (std::size_t start = 0, end = 0; start < line.size(); start = end + 1) {
    end = token_end(line, start);
    const auto word = as_word(line.substr(start, end - start));
    if (end == start || (word.empty() && !words.empty() && words.back() == "#")) continue;
    words.emplace_back(word.empty() ? "#" : word);
  }
  return shorten(join(words, " "), kSignatureLength);
}

std::string make_signature(const Verdict& verdict, const std::vector<std::string>& functions) {
  // A backward graph fails in the same way whether it is compiled alone or under torch.compile.
  const auto phase = replace_all(verdict.phase, "backward ", "");
  const bool running = one_of(phase, {"run", "eager", "compare"});
  switch (verdict.outcome) {
    case Outcome::Pass: return "";
    case Outcome::Mismatch:
      return "mismatch: " + std::string(kind_of_mismatch(first_line(verdict.message)));
    case Outcome::Timeout:
    case Outcome::Oom:
      if (phase.empty()) return std::string(to_string(verdict.outcome));
      return fmt::format("{} while {}", to_string(verdict.outcome),
                         running ? "running" : "compiling");
    case Outcome::Unsupported: return "unsupported: " + verdict.message;
    default: break;
  }
  if (const auto kind = sticky_cuda_error(verdict.message); !kind.empty())
    return fmt::format("CUDA {}", kind);
  const bool crashed = verdict.exception.empty();
  const auto where = phase.empty() ? "" : " in " + (crashed && phase == "compare" ? "run" : phase);
  auto text =
      crashed ? (verdict.signal.empty() ? "exit" : verdict.signal) + where + crash_detail(verdict)
              : fmt::format("{}{}: {}", verdict.exception, where, mask_message(verdict.message));
  // Where a kernel crashes, the Python stack shows only how it was called.
  const auto shown = crashed && running ? 0 : std::min(kSignatureFrames, functions.size());
  if (shown > 0)
    text += fmt::format(" @ {}",
                        fmt::join(functions.begin(),
                                  functions.begin() + static_cast<std::ptrdiff_t>(shown), " < "));
  return text;
}

void add_site(Verdict& verdict, const std::vector<std::string>& ops) {
  constexpr std::size_t kMostOps = 8;
  // A damaged heap is noticed by whatever allocates next.
  const bool in_kernel = verdict.outcome == Outcome::Crash && verdict.phase.ends_with("run") &&
                         !contains(verdict.signature, "damaged heap");
  if (ops.empty() || (!in_kernel && verdict.outcome != Outcome::Mismatch)) return;
  const std::set<std::string> distinct(ops.begin(), ops.end());
  std::vector<std::string> shown(distinct.begin(), distinct.end());
  if (shown.size() > kMostOps) {
    shown.resize(kMostOps);
    shown.push_back(fmt::format("{} more", distinct.size() - kMostOps));
  }
  verdict.signature += " [" + join(shown, ", ") + "]";
}

bool is_cuda_fault(const Verdict& verdict) {
  return verdict.signature.starts_with(fmt::format("CUDA {}", kKernelFault));
}

std::string without_site(const std::string& signature) {
  return parts_of(signature).site ? signature.substr(0, signature.find(" [")) : signature;
}

std::string without_functions(const std::string& signature) {
  return signature.substr(0, signature.find(" @ "));
}

bool same_failure(std::string_view a, std::string_view b) {
  const Parts ours = parts_of(a);
  const Parts theirs = parts_of(b);
  const auto agree = [&](std::optional<std::string_view> Parts::*part) {
    return !(ours.*part) || !(theirs.*part) || ours.*part == theirs.*part;
  };
  return same_cause(ours.cause, theirs.cause) && agree(&Parts::phase) &&
         (!ours.gist || !theirs.gist || same_gist(*ours.gist, *theirs.gist)) &&
         same_functions(ours.functions.value_or(""), theirs.functions.value_or("")) &&
         agree(&Parts::site);
}

bool same_failure(const Verdict& expected, const Verdict& seen, Match match) {
  if (!expected.failed() || expected.outcome != seen.outcome) return false;
  if (match == Match::Cause) return could_have_one_cause(expected, seen);
  return same_failure(expected.signature, seen.signature) &&
         (match == Match::Signature || words_of(expected) == words_of(seen));
}

}  // namespace fxr
