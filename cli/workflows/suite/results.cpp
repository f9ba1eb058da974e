#include "cli/workflows/suite/results.hpp"

#include <fmt/format.h>

#include <fstream>

#include "harness/base/error.hpp"

namespace fxr {
namespace {

constexpr std::string_view kLogFormat = "fxreduce-suite-log";
constexpr int kLogVersion = 1;

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunHeader, shard, shards, names, pythons)

void to_json(Json& json, const CaseResult& result) {
  json = {
      {"name", result.name},           {"file", result.file},         {"python", result.python},
      {"torch", result.torch},         {"status", result.status},     {"outcome", result.outcome},
      {"signature", result.signature}, {"expected", result.expected}, {"reason", result.reason},
      {"link", result.link},           {"seconds", result.seconds}};
  if (!result.agreement.empty()) json["agreement"] = result.agreement;
  if (!result.fingerprint.empty()) json["fingerprint"] = result.fingerprint;
}

void from_json(const Json& json, CaseResult& result) {
  result = {json.at("name"),
            json.value("file", ""),
            json.value("python", ""),
            json.value("torch", ""),
            json.at("status"),
            json.value("outcome", ""),
            json.value("signature", ""),
            json.value("expected", ""),
            json.value("reason", ""),
            json.value("link", ""),
            json.value("seconds", 0.0),
            json.value("agreement", result.agreement),
            json.value("fingerprint", "")};
}

namespace {

std::string header_line(const RunHeader& header) {
  Json first = header;
  first.update({{"format", kLogFormat}, {"version", kLogVersion}});
  return dump_json(first) + "\n";
}

std::string result_line(const CaseResult& result, const Json& details) {
  return dump_json({{"result", result}, {"details", details}}) + "\n";
}

}  // namespace

void ResultLog::start(const RunHeader& header) const { write_file(path_, header_line(header)); }

void ResultLog::resume(const RunHeader& header,
                       const std::function<bool(const CaseResult&)>& still_hold) const {
  const RunHeader old = this->header();
  if (old.shard != header.shard || old.shards != header.shards) {
    throw InputError(path_, 1,
                     fmt::format("holds shard {}/{}, so it cannot be resumed as {}/{}", old.shard,
                                 old.shards, header.shard, header.shards));
  }
  // Cases may have come or gone since, so the log is written anew under today's header.
  stream_file(path_, [&](std::ostream& out) {
    out << header_line(header);
    for_each([&](const CaseResult& result, const Json& details) {
      if (still_hold(result)) out << result_line(result, details);
    });
  });
}

void ResultLog::append(const CaseResult& result, const Json& details) const {
  append_file(path_, result_line(result, details));
}

RunHeader ResultLog::header() const {
  std::string line;
  if (!std::getline(std::ifstream(path_), line)) throw InputError(path_, "is missing or empty");
  const Json json = parse_json(line, path_);
  require_format(json, kLogFormat, kLogVersion, path_);
  try {
    return json;
  } catch (const Json::exception& fault) {
    throw InputError(path_, 1, fmt::format("its header is damaged: {}", fault.what()));
  }
}

void ResultLog::for_each(const std::function<void(const CaseResult&, const Json&)>& visit) const {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line, nullptr, false);
    if (json.contains("result")) visit(json.at("result"), json.at("details"));
  }
}

}  // namespace fxr
