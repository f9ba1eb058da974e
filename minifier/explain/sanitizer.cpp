#include "minifier/explain/sanitizer.hpp"

#include "harness/base/text.hpp"

namespace fxr {

std::string ask_sanitizer(const Repro& repro, const Verdict& verdict, Installation& installation) {
  constexpr double kSeconds = 120;
  constexpr std::size_t kMostLines = 10;
  constexpr std::string_view kPrefix = "========= ";
  if (!contains(verdict.message, "CUDA") ||
      !contains_any(first_line(verdict.message),
                    {"illegal", "misaligned", "unspecified launch", "address space"}))
    return "";
  const auto home = environment("CUDA_HOME");
  auto program = find_program("compute-sanitizer");
  if (program.empty())
    program = find_program((home.empty() ? "/usr/local/cuda" : home) + "/bin/compute-sanitizer");
  if (program.empty()) return "";
  const auto folder = installation.workspace().new_folder("sanitizer");
  write_repro(repro, folder);
  // With the caching allocator, a stray access mostly lands in memory that torch owns.
  installation.pool().run(
      {.launch = {.command = {program, "--log-file", "said", "--print-limit", "1",
                              "--show-backtrace", "device", installation.python(), "repro.py"},
                  .env = {{"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
                          {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                          {"PYTHONPATH", installation.import_path()}}},
       .timeout = kSeconds,
       .folder = folder});
  std::vector<std::string> said;
  const auto text = read_head(folder / "said", kMaxTextBytes);
  for (const auto line : lines(text)) {
    if (line.starts_with(kPrefix) && line.size() > kPrefix.size() && said.size() < kMostLines &&
        !contains(line, "COMPUTE-SANITIZER"))
      said.emplace_back(line.substr(kPrefix.size()));
  }
  return join(said, "\n");
}

}  // namespace fxr
