#include "harness/trial/failed_tests.hpp"

#include <fcntl.h>

#include "harness/base/text.hpp"
#include "harness/process/process.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

bool is_running(const fs::path& file) {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  const Descriptor opened(file);
  return fcntl(opened.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

Json last_whole_line(const fs::path& file) {
  const auto text = read_head(file, kMaxTextBytes);
  Json last;
  for (const auto line : lines(text)) {
    if (Json json = Json::parse(line, nullptr, false); json.is_object()) last = std::move(json);
  }
  return last;
}

Verdict death_of(const std::string& name, const ProgramRun& run) {
  if (const HostProcess* process = run.find_process(name); process != nullptr && process->crash)
    return *process->crash;
  if (run.verdict.failed() && run.verdict.outcome != Outcome::Exception) return run.verdict;
  // pytest keeps the signal to itself.
  return {.outcome = Outcome::Crash, .message = "its process died", .signature = "crash"};
}

FailedTest decode(const Json& json, const ProgramRun& run) {
  FailedTest test{.name = json.at("name"),
                  .short_name = json.at("short"),
                  .process = json.at("process"),
                  .snapshot = json.value("snapshot", ""),
                  .cwd = json.at("cwd").get<std::string>(),
                  .began = json.at("began"),
                  .compiled = json.value("compiled", true)};
  if (json.contains("ended")) test.ended = json.at("ended");
  test.verdict =
      json.contains("failure")
          ? classify_source({.exit = {.code = 1}, .result = decode_job_result(json.at("failure"))})
          : death_of(test.process, run);
  return test;
}

}  // namespace

std::vector<FailedTest> read_failed_tests(const fs::path& bundle, const ProgramRun& run) {
  std::vector<FailedTest> all;
  for (const auto& file : files_under(bundle / "processes")) {
    try {
      if (file.extension() != ".test" || is_running(file)) continue;
      FailedTest test = decode(last_whole_line(file), run);
      if (run.interrupted && !test.ended) continue;
      std::erase_if(all, [&](const FailedTest& earlier) { return earlier.name == test.name; });
      all.push_back(std::move(test));
    } catch (const std::exception&) {
      // A live test may have just begun, or just passed.
      continue;
    }
  }
  return all;
}

}  // namespace fxr
