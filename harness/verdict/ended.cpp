#include "harness/verdict/ended.hpp"

#include "harness/base/error.hpp"

namespace fxr {

void from_json(const Json& json, Frame& frame) {
  frame = {json.at(0), json.at(1), json.at(2), json.at(3)};
}

std::optional<JobResult> read_job_result(const fs::path& path) try {
  if (!is_file(path)) return std::nullopt;
  const Json json = parse_json(read_file(path), path);
  JobResult result;
  const auto read = [&]<typename T>(const char* key, std::optional<T>& field) {
    if (json.contains(key)) field = json.at(key).get<T>();
  };
  read("unsupported", result.unsupported);
  read("mismatch", result.mismatch);
  read("exception", result.exception);
  read("frames", result.frames);
  result.message = json.value("message", "");
  result.blame = json.value("blame", result.blame);
  result.unknown_config = json.value("unknown_config", result.unknown_config);
  result.answer = json.value("answer", Json());
  return result;
} catch (const InputError&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace fxr
