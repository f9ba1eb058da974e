#include "harness/cudagraph/findings.hpp"

#include <fmt/format.h>

#include <functional>
#include <utility>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string how_kept(const Finding& finding) {
  const std::map<std::string, std::string> phrases{
      {"reference", "a reference to it"},
      {"detach", "detach()"},
      {"view", "a view"},
      {"cache", "a cache filled inside the compiled region"},
      {"DLPack", "a DLPack alias"},
      {"saved for backward", "autograd, for the backward pass"}};
  return phrases.contains(finding.kept) ? phrases.at(finding.kept) : finding.kept;
}

std::string render_timeline(const Finding& finding) {
  const std::map<std::string, std::string> rows{
      {"made", "o  made"},
      {"kept", "|  kept by " + how_kept(finding)},
      {"killed", finding.by_hand ? "x  overwritten by the replay" : "x  killed by the call"},
      {"read", "!  read"},
      {"captured", "o  used by the graph"},
      {"freed", "x  freed"},
      {"replayed", "!  used by the replay"}};
  const auto label = [&](std::int64_t count) -> std::string {
    if (!finding.by_hand) return fmt::format("generation {}", count);
    return count == 0 ? "capture" : fmt::format("replay {}", count);
  };
  std::string out;
  std::int64_t shown = -1;
  for (const auto& moment : finding.timeline) {
    const auto generation = std::exchange(shown, moment.generation) == moment.generation
                                ? ""
                                : label(moment.generation);
    out += fmt::format("  {:<16}{} at {}\n", generation, rows.at(moment.event), moment.place);
  }
  return out;
}

}  // namespace

CheckReport::CheckReport(std::string runtime_name) : runtime(std::move(runtime_name)) {
  for (const auto* name : {"no-silent-overwrite", "aliases-invalidated", "no-false-invalidation",
                           "replay-matches-eager", "error-names-producer", kNoStaleRead}) {
    invariants[name] = "not run";
  }
}

void CheckReport::exercised(const std::string& invariant) {
  if (invariants.at(invariant) == "not run") invariants[invariant] = "held";
}

bool CheckReport::checked_anything() const {
  return std::ranges::any_of(invariants, [](const auto& one) { return one.second != "not run"; });
}

Finding* CheckReport::add(Finding finding) {
  invariants.at(finding.invariant) = "breached";
  std::size_t at = findings.size();
  if (const auto known = by_cause_.find(finding.cause); known != by_cause_.end())
    at = known->second;
  if (const auto known = by_key_.find(finding.key()); known != by_key_.end() && !finding.by_hand)
    at = std::min(at, known->second);
  if (at == findings.size()) {
    by_key_.try_emplace(finding.key(), at);
    if (!finding.cause.empty()) by_cause_[finding.cause] = at;
    by_read_[{at, finding.read_at}] = 0;
    finding.reads = {{.place = finding.read_at, .count = finding.count}};
    return &findings.emplace_back(std::move(finding));
  }
  Finding& first = findings[at];
  ++first.count;
  const auto [read, is_new] = by_read_.try_emplace({at, finding.read_at}, first.reads.size());
  if (is_new) {
    first.reads.push_back({.place = finding.read_at});
    if (!finding.timeline.empty()) first.timeline.push_back(finding.timeline.back());
  } else {
    ++first.reads[read->second].count;
  }
  return nullptr;
}

std::string CheckReport::signature() const {
  std::vector<std::string> breached;
  for (const auto& [name, verdict] : invariants) {
    if (verdict == "breached") breached.push_back(name);
  }
  return join(breached, ", ");
}

void set_remedies(Finding& finding, std::vector<Remedy> remedies) {
  const std::vector failing(
      std::stable_partition(remedies.begin(), remedies.end(), std::mem_fn(&Remedy::works)),
      remedies.end());
  finding.remedy = remedies.empty() || !remedies[0].works ? "None of the usual remedies works"
                                                          : remedies[0].advice;
  std::vector<std::string> useless;
  useless.reserve(failing.size());
  for (const auto& remedy : failing)
    useless.push_back(lower(remedy.advice.substr(0, 1)) + remedy.advice.substr(1));
  finding.remedy +=
      useless.empty() ? "." : ". It does not help to " + join(useless, ", or to ") + ".";
  finding.remedies = std::move(remedies);
}

Json encode(const CheckReport& report) {
  Json findings = Json::array();
  for (const auto& finding : report.findings) {
    Json json{{"invariant", finding.invariant}, {"produced_at", finding.produced_at},
              {"kept", finding.kept},           {"kept_at", finding.kept_at},
              {"killed_at", finding.killed_at}, {"read_at", finding.read_at},
              {"count", finding.count},         {"remedy", finding.remedy},
              {"remedies", Json::array()},      {"timeline", Json::array()},
              {"reads", Json::array()}};
    for (const auto& read : finding.reads)
      json["reads"].push_back({{"place", read.place}, {"count", read.count}});
    for (const auto& remedy : finding.remedies)
      json["remedies"].push_back({{"advice", remedy.advice},
                                  {"works", remedy.works},
                                  {"marks_steps", remedy.marks_steps}});
    for (const auto& moment : finding.timeline)
      json["timeline"].push_back(
          {{"generation", moment.generation}, {"event", moment.event}, {"place", moment.place}});
    findings.push_back(std::move(json));
  }
  return {{"runtime", report.runtime},
          {"findings", findings},
          {"invariants", report.invariants},
          {"agreement", report.agreement},
          {"notes", report.notes}};
}

std::string render_text(const CheckReport& report) {
  std::string out;
  for (const auto& finding : report.findings) {
    const auto more =
        finding.reads.size() > 1 ? " and " + plural(finding.reads.size() - 1, "other line") : "";
    out += fmt::format("{}: {}{} ({})\n{}", finding.invariant, finding.read_at, more,
                       plural(finding.count, "time"), render_timeline(finding));
    if (finding.remedies.empty()) out += "  " + finding.remedy + "\n";
    for (const auto& remedy : finding.remedies)
      out += fmt::format("  {:<16}{}\n", remedy.works ? "works:" : "does not help:", remedy.advice);
    out += "\n";
  }
  for (const auto& [name, verdict] : report.invariants)
    out += fmt::format("{:<24}{}\n", name, verdict);
  return out + join(report.notes, "\n");
}

}  // namespace fxr
