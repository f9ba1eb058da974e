#include "harness/verdict/classify.hpp"

#include <fmt/format.h>

#include <csignal>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/machine.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

constexpr std::string_view kBlameMarker = "# fxreduce-ops: ";
constexpr std::string_view kNativeStack = "Fatal libtorch error\n";
constexpr std::size_t kMessageBytes = 8000;

Frames frames_of(const FinishedJob& ended) {
  auto frames =
      ended.result && ended.result->frames ? *ended.result->frames : frames_of_crash(ended.log);
  std::erase_if(frames, [](const Frame& frame) {
    return is_ours(frame.file) || frame.file.starts_with("<frozen");
  });
  return frames;
}

/// The worker writes the nodes of each kernel above its call in Inductor's generated module.
void blame_running_kernel(const Frames& frames, Verdict& verdict) {
  for (const auto& frame : frames) {
    if ((frame.function != "call" && !frame.function.starts_with("partition_")) ||
        !is_file(frame.file))
      continue;
    const auto text = read_file(frame.file);
    const auto all = lines(text);
    for (auto at = std::min(frame.line, std::ssize(all));
         at-- > 0 && !trim(all[at]).starts_with("def ");) {
      if (!trim(all[at]).starts_with(kBlameMarker)) continue;
      for (const auto group : split(trim(all[at]).substr(kBlameMarker.size()), '|')) {
        const auto names = split(group, ' ');
        verdict.blame.emplace_back(names.begin(), names.end());
      }
      break;
    }
  }
}

/// What the process said just before it aborted.
std::string last_words(std::string_view log) {
  return last_lines(
      log.substr(0, std::min(log.rfind("Fatal Python error"), log.rfind(kNativeStack))), 1);
}

/// Without what a launcher or a terminal adds to each line: `[rank0]: `, `[default1]:` and colour.
std::string undecorated(std::string_view log) {
  std::string out;
  for (auto line : lines(log)) {
    for (std::size_t end = 0; line.starts_with('[') && (end = line.find("]:")) != line.npos;) {
      const auto label = line.substr(1, end - 1);
      if (label.empty() || !is_digit(label.back()) || !std::ranges::all_of(label, is_word)) break;
      line.remove_prefix(end + 2);
      if (label.starts_with("rank") && line.starts_with(' ')) line.remove_prefix(1);
    }
    for (std::size_t at = 0; (at = line.find("\x1b[")) != line.npos;) {
      out += line.substr(0, at);
      line.remove_prefix(std::min(line.find('m', at), line.size() - 1) + 1);
    }
    out.append(line).push_back('\n');
  }
  return out;
}

void set_outcome(const FinishedJob& ended, Verdict& verdict) {
  const auto set = [&](Outcome outcome, const std::string& message) {
    verdict.outcome = outcome;
    verdict.message = shorten(message, kMessageBytes);
  };
  const JobResult result = ended.result.value_or(JobResult{});
  if (ended.over_memory) return set(Outcome::Oom, "over the memory limit");
  if (ended.timed_out)
    return set(Outcome::Timeout, fmt::format("no result after {:.0f} s", ended.seconds));
  if (const auto said = result.message + result.unsupported.value_or("");
      contains_any(said, {"No space left on device", "Disk quota exceeded"}))
    throw Unavailable("the disk is full: " + std::string(first_line(said)));
  if (const auto fault = machine_fault(result); !fault.empty())
    return set(Outcome::Unsupported, fault);
  if (result.unsupported) return set(Outcome::Unsupported, *result.unsupported);
  if (result.mismatch) return set(Outcome::Mismatch, *result.mismatch);
  if (result.exception) {
    verdict.exception = *result.exception;
    const std::string& message = result.message;
    return set(verdict.exception.ends_with("MemoryError") || says_out_of_memory(message)
                   ? Outcome::Oom
                   : Outcome::Exception,
               message);
  }
  if (ended.exit.signal == SIGKILL)
    return set(Outcome::Oom, "killed by the system, as when memory runs out");
  if (ended.exit.signal != 0) {
    verdict.signal = signal_name(ended.exit.signal);
    return set(Outcome::Crash, ended.exit.signal == SIGABRT ? last_words(ended.log) : "");
  }
  if (ended.result) return set(Outcome::Pass, result.message);
  set(Outcome::Crash,
      fmt::format("the process exited with status {} before it finished", ended.exit.code));
}

}  // namespace

Verdict classify(const FinishedJob& ended, bool eager_is_tested) {
  Verdict verdict{.phase = ended.phase, .log = ended.log, .seconds = ended.seconds};
  set_outcome(ended, verdict);
  if (ended.result) {
    verdict.blame = ended.result->blame;
    verdict.unknown_config = ended.result->unknown_config;
    verdict.of_system = ended.result->of_system;
    verdict.fair_test = ended.result->fair_test;
    verdict.answer = ended.result->answer;
  }
  verdict.frames = frames_of(ended);
  blame_running_kernel(verdict.frames, verdict);
  std::vector<std::string> functions;
  for (const auto& frame : verdict.frames) functions.insert(functions.begin(), frame.function);
  if (const auto at = ended.log.rfind(kNativeStack); at != std::string::npos) {
    const auto printed =
        std::string_view(ended.log).substr(at + kNativeStack.size() + kBlameMarker.size());
    verdict.blame.push_back({std::string(printed.substr(0, printed.find_first_of(" \n")))});
    verdict.detail = printed.substr(printed.find_first_of(" \n"));
  }
  const bool rejected = verdict.outcome == Outcome::Crash || verdict.outcome == Outcome::Exception;
  const bool early = verdict.phase == "load" || (verdict.phase == "eager" && !eager_is_tested);
  if (early && (rejected || (verdict.failed() && verdict.phase == "eager")))
    verdict.outcome = Outcome::Invalid;
  verdict.signature = make_signature(verdict, functions);
  return verdict;
}

Verdict classify_program(FinishedJob ended) {
  ended.phase = "run";
  if (ended.exit.ok()) ended.result = JobResult{};
  const auto log = undecorated(ended.log);
  const auto traceback = log.rfind("Traceback (most recent call last):\n");
  if (ended.exit.code == 0 || traceback == std::string::npos || ended.result)
    return classify(ended, true);
  // The first line after the stack that is not indented names the exception.
  for (const auto line : lines(std::string_view(log).substr(log.find('\n', traceback) + 1))) {
    if (line.starts_with(' ')) continue;
    const auto colon = std::min(line.find(':'), line.size());
    ended.result = {.exception = std::string(split(line.substr(0, colon), '.').back()),
                    .message = std::string(trim(line.substr(std::min(colon + 1, line.size())))),
                    .frames = Frames{}};
    // What a C++ compiler said comes in the lines after.
    JobResult whole = *ended.result;
    whole.message = log.substr(line.data() - log.data());
    if (auto fault = machine_fault(whole); !fault.empty()) ended.result->unsupported = fault;
    break;
  }
  return classify(ended, true);
}

Verdict classify_repro(FinishedJob ended) {
  if (ended.exit.ok()) return {.seconds = ended.seconds};
  // These are how the helpers and limits that are written into a repro end it.
  if (ended.result && ended.result->message.starts_with("differs from eager"))
    ended.result->mismatch = ended.result->message;
  if (const auto frames = frames_of(ended);
      ended.result && ended.result->exception == "AssertionError" && !frames.empty() &&
      path_in_torch(frames.back().file) == "testing/_comparison.py") {
    const bool of_type = contains(first_line(ended.result->message), "for attribute");
    ended.result->mismatch = (of_type ? "wrong type: " : "") + ended.result->message;
  }
  if (ended.timed_out) return {.log = ended.log, .seconds = ended.seconds};
  ended.timed_out = !ended.result && contains(ended.log, "Timeout (");
  ended.over_memory |= !ended.result && contains(ended.log, "MemoryError: over the memory limit");
  Verdict verdict = classify(ended, true);
  // A script calls its graph in another way than a trial does, and prints no stack as it aborts.
  verdict.signature = verdict.signal.empty() ? make_signature(verdict, {}) : verdict.signal;
  return verdict;
}

Verdict classify_source(FinishedJob ended) {
  ended.phase.clear();
  if (!ended.result && ended.exit.signal == 0 && !ended.timed_out) {
    ended.result = ended.exit.code == 0 ? JobResult{}
                                        : JobResult{.exception = "SystemExit",
                                                    .message = std::to_string(ended.exit.code)};
  }
  Verdict verdict = classify(ended, true);
  verdict.signature = source_signature(verdict);
  return verdict;
}

std::string source_signature(const Verdict& verdict) {
  const Frames& frames = verdict.frames;
  std::vector<std::string> functions;
  for (auto at = frames.rbegin(); at != frames.rend() && !path_in_torch(at->file).empty(); ++at)
    functions.push_back(at->function);
  // Dynamo takes its own frames off its errors, and what is left says only what was called.
  if (!frames.empty() && path_in_torch(frames.back().file) == "_dynamo/eval_frame.py")
    functions.clear();
  // The first line of a graph break gives only its kind.
  Verdict told = verdict;
  for (const std::string_view label : {" context: raised exception ", "\n  Explanation: "}) {
    const auto at = verdict.message.find(label);
    if (at == std::string::npos) continue;
    std::string detail(first_line(std::string_view(verdict.message).substr(at + label.size())));
    std::ranges::replace_if(
        detail, [&](char c) { return c == '`' || (c == '(' && label[0] == ' '); }, ' ');
    told.message = fmt::format("{} {}", first_line(verdict.message), detail);
    break;
  }
  return verdict.signal.empty() ? make_signature(told, functions) : verdict.signal;
}

bool is_stale_read(const Verdict& verdict) {
  return contains(verdict.message, "CUDAGraphs that has been overwritten");
}

bool is_from_compiler(const Verdict& verdict) {
  return verdict.outcome == Outcome::Exception &&
         (is_stale_read(verdict) || is_cuda_fault(verdict) ||
          passes_through(verdict.frames,
                         {"_dynamo/", "_functorch/", "_inductor/", "export/", "_export/"}));
}

bool is_from_inductor(const Verdict& verdict) {
  // Inductor is also on the stack when its generated code calls an op that any backend would call.
  const auto is_running = [](const Frame& frame) {
    return frame.function == "call" && is_generated(frame.file);
  };
  return passes_through(verdict.frames, {"_inductor/"}) &&
         std::ranges::none_of(verdict.frames, is_running);
}

bool is_check(const Verdict& verdict) {
  return verdict.outcome == Outcome::Exception && !is_from_compiler(verdict);
}

bool is_failed_assertion(const Verdict& verdict) {
  const auto only_asserts = [](const Frame& frame) {
    const auto path = path_in_torch(frame.file);
    return !is_generated(frame.file) && (path.empty() || path.starts_with("testing/"));
  };
  return one_of(verdict.exception, {"AssertionError", "Failed"}) &&
         users_frame(verdict.frames) != nullptr &&
         std::ranges::all_of(frames_below_users(verdict.frames), only_asserts);
}

bool hides_its_cause(const Verdict& verdict) {
  return one_of(verdict.exception, {"SystemExit", "ChildFailedError", "CalledProcessError",
                                    "ProcessExitedException", "ProcessRaisedException"});
}

bool is_unsupported_code(const Verdict& verdict) {
  return one_of(verdict.exception, {"Unsupported", "GraphBreak", "UncapturedHigherOrderOpError",
                                    "GuardOnDataDependentSymNode", "FailOnRecompileLimitHit"}) ||
         contains(verdict.message, "\n  Explanation: ") ||
         (verdict.exception == "UserError" && contains(verdict.message, "data-dependent"));
}

Json encode(const Verdict& verdict) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"outcome", to_string(verdict.outcome)},
          {"phase", verdict.phase},
          {"signal", or_null(verdict.signal)},
          {"exception", or_null(verdict.exception)},
          {"message", verdict.message},
          {"signature", verdict.signature},
          {"stack", verdict.stack()},
          {"seconds", verdict.seconds}};
}

Json stored_form(const Verdict& verdict) {
  Json json = encode(verdict);
  json.erase("stack");
  json.update({{"frames", verdict.frames}, {"detail", verdict.detail}});
  if (verdict.fair_test) json["fair_test"] = *verdict.fair_test;
  return json;
}

Verdict decode_verdict(const Json& json) {
  const auto text = [&](const char* key) {
    return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
  };
  return {.outcome = outcome_named(text("outcome")).value(),
          .phase = text("phase"),
          .signal = text("signal"),
          .exception = text("exception"),
          .message = text("message"),
          .signature = text("signature"),
          .frames = json.at("frames"),
          .detail = text("detail"),
          .seconds = json.at("seconds"),
          .fair_test = json.contains("fair_test")
                           ? std::optional(json.at("fair_test").get<FairTest>())
                           : std::nullopt};
}

}  // namespace fxr
