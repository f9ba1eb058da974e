#include "cli/workflows/triage/log.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::string_view kTriageFormat = "fxreduce-triage-log";
constexpr int kTriageVersion = 1;
constexpr std::array<std::string_view, 4> kStatuses{"reduced", "confirmed", "not the compiler's",
                                                    "open"};

Json encode(const FailureResult& found) {
  return {{"name", found.name},
          {"status", kStatuses.at(static_cast<std::size_t>(found.is))},
          {"folder", found.folder.empty() ? Json() : Json(found.folder)},
          {"reason", found.reason}};
}

std::string line_of(const FailureResult& found) {
  Json json = encode(found);
  if (found.bug) json["bug"] = encode(*found.bug);
  return dump_json(json) + "\n";
}

std::optional<FailureResult> decode_result(std::string_view line) try {
  const Json json = Json::parse(line);
  const auto* status = std::ranges::find(kStatuses, json.at("status").get<std::string>());
  FailureResult found{.name = json.at("name"),
                      .is = static_cast<FailureResult::Is>(status - kStatuses.begin()),
                      .folder = json.at("folder").is_null() ? "" : json.at("folder"),
                      .reason = json.at("reason")};
  if (json.contains("bug")) found.bug = decode_bug(json.at("bug"));
  const bool is_sound = status != kStatuses.end() &&
                        (found.folder.empty() || stays_inside(found.folder)) &&
                        (!found.bug || found.bug->folder == found.folder);
  return is_sound ? std::optional(found) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

void add_results(TriageLog log, const fs::path& inside, Triage& triage) {
  std::map<std::string, std::size_t> groups;  // by the shard's own name for a bug
  for (FailureResult& found : log.results) {
    log.failures.erase(found.name);
    if (found.bug) {
      const auto twin = std::ranges::find_if(
          triage.groups, [&](const BugGroup& one) { return is_same_bug(one.bug, *found.bug); });
      groups[found.folder] = twin - triage.groups.begin();
      found.bug->folder = (inside / found.folder).lexically_normal();
      if (twin != triage.groups.end()) found.is = FailureResult::Is::Confirmed;
      if (twin == triage.groups.end()) triage.groups.push_back({*found.bug});
    }
    if (const auto known = groups.find(found.folder); known != groups.end()) {
      found.folder = triage.groups[known->second].bug.folder;
      triage.groups[known->second].failures.push_back(found.name);
    }
    triage.results.push_back(std::move(found));
  }
  for (const auto& entry : log.failures)
    triage.results.push_back({.name = entry.first, .reason = "It has not been reached."});
  if (!log.failures.empty())
    triage.problems.push_back(fmt::format(
        "{} left {}; --resume goes on",
        log.shards > 1 ? fmt::format("shard {} of {}", log.shard, log.shards) : "the run",
        plural(log.failures.size(), "failure")));
}

}  // namespace

std::optional<TriageLog> read_triage_log(const fs::path& folder) {
  const auto file = folder / kTriageLog;
  if (!is_file(file)) return std::nullopt;
  const auto text = read_file(file);
  const Json header = parse_json(first_line(text), file);
  require_format(header, kTriageFormat, kTriageVersion, file);
  try {
    TriageLog log{header.at("shard"), header.at("shards"), header.at("todo")};
    for (const auto line : lines(text)) {
      if (auto found = decode_result(line)) log.results.push_back(std::move(*found));
    }
    return log;
  } catch (const Json::exception& fault) {
    throw InputError(file, fmt::format("its first line is damaged: {}", fault.what()));
  }
}

void write_triage_log(const TriageLog& log, const fs::path& folder) {
  auto text = dump_json({{"format", kTriageFormat},
                         {"version", kTriageVersion},
                         {"shard", log.shard},
                         {"shards", log.shards},
                         {"todo", log.failures}}) +
              "\n";
  for (const FailureResult& found : log.results) text += line_of(found);
  write_file(folder / kTriageLog, text);
}

void append_to_triage_log(const FailureResult& found, const fs::path& folder) {
  append_file(folder / kTriageLog, line_of(found));
}

int Triage::exit_code() const {
  const bool is_open = std::ranges::count(results, FailureResult::Is::Open, &FailureResult::is) > 0;
  if (!problems.empty() || (groups.empty() && is_open)) return kUnavailable;
  return groups.empty() ? kFound : kDone;
}

std::string Triage::count_line() const {
  auto text =
      fmt::format("{}: {}", plural(results.size(), "failure"), plural(groups.size(), "bug"));
  for (const auto& [is, words] : {std::pair(FailureResult::Is::NotCompilers, "not the compiler's"),
                                  std::pair(FailureResult::Is::Open, "left open")}) {
    if (const auto count = std::ranges::count(results, is, &FailureResult::is); count > 0)
      text += fmt::format(", {} {}", count, words);
  }
  return text;
}

Triage gather(const std::vector<fs::path>& folders, const fs::path& home, bool needs_all) {
  Triage triage;
  std::set<std::int64_t> present;
  std::int64_t shards = 0;
  for (const auto& folder : folders) {
    auto log = read_triage_log(folder);
    if (!log) {
      triage.problems.push_back(fmt::format("{} holds no results", folder.native()));
      continue;
    }
    if ((shards > 0 && shards != log->shards) || !present.insert(log->shard).second)
      throw InputError(folder, "is a shard that is given twice, or is of another split");
    shards = log->shards;
    add_results(std::move(*log), fs::relative(folder, home), triage);
  }
  for (std::int64_t shard = 1; needs_all && shard <= shards; ++shard) {
    if (!present.contains(shard))
      triage.problems.push_back(fmt::format("shard {} of {} is missing", shard, shards));
  }
  std::ranges::sort(triage.results, {}, &FailureResult::name);
  for (BugGroup& group : triage.groups) std::ranges::sort(group.failures);
  std::ranges::sort(triage.groups, [](const BugGroup& a, const BugGroup& b) {
    return std::pair(b.failures.size(), a.bug.folder) < std::pair(a.failures.size(), b.bug.folder);
  });
  return triage;
}

Json encode(const Triage& triage) {
  Json bugs = Json::array();
  std::set<std::string> verified;
  for (const auto& [bug, failures] : triage.groups) {
    Json json = encode(bug);
    for (const auto* key : {"failure", "form"}) json.erase(key);
    json["failures"] = failures;
    bugs.push_back(std::move(json));
    if (bug.verified) verified.insert(bug.folder);
  }
  Json failures = Json::array();
  for (const FailureResult& found : triage.results) {
    failures.push_back(encode(found));
    failures.back()["verified"] = verified.contains(found.folder);
  }
  return {{"format", "fxreduce-triage"},
          {"version", kTriageVersion},
          {"bugs", bugs},
          {"failures", failures},
          {"problems", triage.problems}};
}

}  // namespace fxr
