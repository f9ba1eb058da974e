#include "harness/verdict/finished_job.hpp"

#include "harness/base/error.hpp"

namespace fxr {

void to_json(Json& json, const FairTest& test) {
  json = {{"what", test.what},
          {"tolerance", test.tolerance},
          {"output", test.output},
          {"input", test.input}};
}

void from_json(const Json& json, FairTest& test) {
  test = {json.at("what"), json.value("tolerance", 0.0), json.value("output", 0U),
          json.value("input", 0U)};
}

JobResult decode_job_result(const Json& json) {
  JobResult result;
  const auto read = [&]<typename T>(const char* key, std::optional<T>& field) {
    if (json.contains(key)) field = json.at(key).get<T>();
  };
  read("unsupported", result.unsupported);
  read("mismatch", result.mismatch);
  read("exception", result.exception);
  read("frames", result.frames);
  read("fair_test", result.fair_test);
  result.of_system = json.value("of_system", false);
  result.message = json.value("message", "");
  result.blame = json.value("blame", result.blame);
  result.unknown_config = json.value("unknown_config", result.unknown_config);
  result.answer = json.value("answer", Json());
  return result;
}

std::optional<JobResult> read_job_result(const fs::path& path) try {
  if (!is_file(path)) return std::nullopt;
  return decode_job_result(parse_json(read_file(path), path));
} catch (const InputError&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace fxr
