#include "cli/workflows/suite/summary.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/base/decode.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

constexpr std::string_view kSummaryFormat = "fxreduce-suite";
constexpr int kSummaryVersion = 1;

void read_shard(const ResultLog& log, const RunHeader& header, Summary& summary) {
  std::set<std::string> done;
  log.for_each([&](const CaseResult& result, const Json&) {
    if (done.insert(result.key()).second) summary.results.push_back(result);
  });
  std::size_t unfinished = 0;
  for (const auto& python : header.pythons) {
    add_once(summary.pythons, python);
    for (const auto& name : header.names) {
      const CaseResult lost{.name = name,
                            .python = python,
                            .status = "ERROR",
                            .reason = "not run: its shard did not finish"};
      if (done.contains(lost.key())) continue;
      summary.results.push_back(lost);
      ++unfinished;
    }
  }
  if (unfinished > 0)
    summary.problems.push_back(
        fmt::format("shard {}/{} did not finish: {} not run; --resume completes it", header.shard,
                    header.shards, plural(unfinished, "case")));
}

/// The same case on the same torch; else on the same Python, which has been upgraded; else, if
/// the baseline had only one, on that.
const CaseResult* counterpart(const CaseResult& result,
                              const std::multimap<std::string, const CaseResult*>& baseline) {
  const auto [first, last] = baseline.equal_range(result.name);
  for (const auto field : {&CaseResult::torch, &CaseResult::python}) {
    const auto found = std::find_if(
        first, last, [&](const auto& entry) { return entry.second->*field == result.*field; });
    if (found != last) return found->second;
  }
  return std::distance(first, last) == 1 ? first->second : nullptr;
}

std::string kind_of_change(const CaseResult& now, const CaseResult* before) {
  const bool fails = now.outcome != "pass" && now.status != "UNSUPPORTED";
  if (before == nullptr || !before->ran())
    return fails && !now.ok() && (before == nullptr || before->status != now.status) ? "new" : "";
  if (!now.ran()) return "changed";
  if (before->outcome == "pass") return fails ? "new" : "";
  if (!fails) return "fixed";
  // A known bug may have a signature of its own in each version of torch.
  return same_failure(now.signature, before->signature) ||
                 (now.status == "XFAIL" && before->status == "XFAIL")
             ? ""
             : "changed";
}

std::vector<Change> compare(const std::vector<CaseResult>& results,
                            const std::vector<CaseResult>& baseline) {
  std::multimap<std::string, const CaseResult*> by_name;
  for (const auto& result : baseline) by_name.emplace(result.name, &result);
  std::vector<Change> changes;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const CaseResult* before = counterpart(results[i], by_name);
    const auto kind = kind_of_change(results[i], before);
    if (!kind.empty())
      changes.push_back({kind, i,
                         before == nullptr
                             ? "absent"
                             : (before->signature.empty() ? before->status : before->signature)});
  }
  return changes;
}

void group_new_failures(Summary& summary) {
  std::map<std::string, std::vector<std::size_t>> by_signature;
  for (std::size_t i = 0; i < summary.results.size(); ++i) {
    const CaseResult& result = summary.results[i];
    const bool is_new =
        !summary.changes || std::ranges::count(*summary.changes, i, &Change::result) > 0;
    if (is_new && !result.ok() && !result.signature.empty())
      by_signature[result.signature].push_back(i);
  }
  for (auto& [signature, results] : by_signature)
    summary.groups.push_back({signature, std::move(results)});
}

}  // namespace

std::string Summary::column(const std::string& python) const {
  const auto torch_of = [&](const std::string& which) {
    const auto found = std::ranges::find_if(results, [&](const CaseResult& result) {
      return result.python == which && !result.torch.empty();
    });
    return found == results.end() ? "" : "torch " + found->torch;
  };
  const auto own = torch_of(python);
  return own.empty() || std::ranges::count(pythons, own, torch_of) > 1 ? python : own;
}

std::map<std::string, std::size_t> Summary::counts() const {
  std::map<std::string, std::size_t> all;
  for (const auto& result : results) ++all[result.status];
  return all;
}

int Summary::exit_code() const {
  if (!problems.empty() || !std::ranges::all_of(results, &CaseResult::ok)) return kFound;
  return results.empty() || std::ranges::any_of(results, &CaseResult::ran) ? kDone : kUnavailable;
}

Summary summarise(const std::vector<fs::path>& folders,
                  const std::optional<std::vector<CaseResult>>& baseline) {
  Summary summary;
  for (const auto& folder : folders) {
    const ResultLog log(folder);
    if (!log.exists()) {
      summary.problems.push_back(folder.string() + " holds no results");
      continue;
    }
    const RunHeader header = log.header();
    if ((summary.shards != 0 && summary.shards != header.shards) ||
        !summary.shards_present.insert(header.shard).second) {
      throw InputError(
          folder, fmt::format("holds shard {}/{}, which repeats another or is of another split",
                              header.shard, header.shards));
    }
    summary.shards = header.shards;
    read_shard(summary.logs.emplace_back(log), header, summary);
  }
  std::ranges::stable_sort(summary.results, {}, [&](const CaseResult& result) {
    return std::pair(result.name, std::ranges::find(summary.pythons, result.python));
  });
  if (baseline) summary.changes = compare(summary.results, *baseline);
  group_new_failures(summary);
  return summary;
}

void require_all_shards(Summary& summary) {
  for (std::int64_t shard = 1; shard <= summary.shards; ++shard) {
    if (!summary.shards_present.contains(shard))
      summary.problems.push_back(fmt::format("shard {}/{} is missing", shard, summary.shards));
  }
}

std::vector<CaseResult> read_baseline(const fs::path& path) {
  const auto file = is_folder(path) ? path / "results.json" : path;
  const Json json = parse_json(decode_text(read_file(file), file), file);
  require_format(json, kSummaryFormat, kSummaryVersion, file);
  try {
    return json.at("cases");
  } catch (const Json::exception& fault) {
    throw InputError(file, fmt::format("its list of cases is damaged: {}", fault.what()));
  }
}

Json encode(const Summary& summary) {
  Json json{{"format", kSummaryFormat},     {"version", kSummaryVersion},
            {"cases", summary.results},     {"counts", summary.counts()},
            {"problems", summary.problems}, {"new_failures", Json::array()}};
  for (const auto& group : summary.groups) {
    Json names = Json::array();
    for (const auto index : group.results) names.push_back(summary.results[index].name);
    json["new_failures"].push_back(
        {{"signature", group.signature}, {"cases", names}, {"minified", group.minified}});
  }
  if (!summary.changes) return json;
  json["changes"] = {{"new", Json::array()}, {"fixed", Json::array()}, {"changed", Json::array()}};
  for (const auto& change : *summary.changes) {
    const CaseResult& result = summary.results[change.result];
    json["changes"][change.kind].push_back({{"name", result.name},
                                            {"torch", result.torch},
                                            {"before", change.before},
                                            {"signature", result.signature}});
  }
  return json;
}

}  // namespace fxr
