#include "harness/verdict/machine.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The first line of `message` that holds one of `parts`, or "".
std::string line_with(std::string_view message, std::initializer_list<std::string_view> parts) {
  for (const auto line : lines(message)) {
    if (contains_any(line, parts)) return shorten(trim(line), 300);
  }
  return "";
}

std::string line_on_killing(std::string_view message) {
  return line_with(
      message, {"Killed signal terminated program", "internal compiler error: Killed",
                "Terminated signal terminated program", "execute command: Killed",
                "terminated with signal 9", "virtual memory exhausted", "cc1plus: out of memory"});
}

/// Whether it was raised on the compiler's behalf, and not by a line of the user's.
bool arose_in_compiler(const JobResult& result) {
  const Frames frames = result.frames.value_or(Frames{});
  return passes_through(frames, {"_inductor/", "_dynamo/package.py", "_dynamo/pgo.py"}) ||
         std::ranges::any_of(frames, [](const Frame& frame) {
           return fs::path(frame.file).parent_path().native().ends_with("/triton/runtime");
         });
}

}  // namespace

bool says_compiler_was_killed(std::string_view message) {
  return !line_on_killing(message).empty();
}

std::string machine_fault(const JobResult& result) {
  const std::string& message = result.message;
  if (const auto line = line_on_killing(message); !line.empty())
    return "the C++ compiler was killed, as when memory runs out: " + line;
  const bool building = contains_any(message, {"C++ compile error", "CUDA compile error"});
  if (building) {
    for (const auto line : lines(message)) {
      const bool no_header = contains(line, "fatal error: ") &&
                             contains_any(line, {"No such file or directory", "file not found"});
      if (no_header || contains_any(line, {"cannot find -l", "cannot execute"}))
        return "the C++ compiler lacks a file: " + shorten(trim(line), 300);
    }
  }
  const auto names = result.exception.value_or("") + ": " + std::string(first_line(message));
  if (contains_any(names, {"InvalidCxxCompiler", "TritonMissing", "GPUTooOldForTriton",
                           "Failed to find C compiler"}))
    return "a compiler is missing: " + shorten(first_line(message), 300);
  const bool of_system = arose_in_compiler(result) || names.starts_with("InductorError") ||
                         names.starts_with("BackendCompilerFailed");
  if (!building && !of_system) return "";
  if (const auto line = line_with(message, {"Read-only file system", "Permission denied",
                                            "Not a directory", "File too large"});
      !line.empty())
    return "the compiler cannot write its files; set TORCHINDUCTOR_CACHE_DIR to a folder that it "
           "can write to: " +
           line;
  const auto line = line_with(message, {"failed to map segment from shared object", "GLIBCXX_3",
                                        "Too many open files", "Resource temporarily unavailable"});
  return line.empty() ? "" : "this machine cannot run what is compiled: " + line;
}

}  // namespace fxr
