#include "harness/cudagraph/replays.hpp"

#include <fmt/format.h>

#include <fstream>
#include <optional>
#include <utility>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The first address, and the one after the last.
using Addresses = std::pair<std::int64_t, std::int64_t>;

/// Time is the number of replays so far, of all graphs.
using ReplayTime = std::int64_t;

struct HandMadeGraph {
  std::string pool{};
  std::string place{};
  std::vector<Addresses> allocated{};  ///< all that it took from its pool, temporaries included
  Json uses = Json::array();           ///< what it does to the results of other graphs
  bool backward = false;               ///< it is the backward pass of a graphed callable
  std::vector<ReplayTime> replays{};

  [[nodiscard]] std::optional<ReplayTime> first_replay_after(ReplayTime time) const {
    const auto next = std::ranges::upper_bound(replays, time);
    return next == replays.end() ? std::nullopt : std::optional(*next);
  }

  [[nodiscard]] bool writes_to(const Addresses& span) const {
    return std::ranges::any_of(allocated, [&](const Addresses& own) {
      return own.first < span.second && span.first < own.second;
    });
  }
};

/// A storage in a graph's pool that was still held when the capture ended.
struct HandMadeResult {
  std::size_t graph = 0;
  std::string produced_at{};
  ReplayTime written = 0;  ///< when anything but its own graph last wrote to it on purpose
};

class ReplayJudge {
 public:
  explicit ReplayJudge(CheckReport& report) : report_(report) {}

  void take(const Json& event) {
    if (event.contains("captured")) capture(event);
    if (event.contains("replayed") && graphs_.contains(event.at("replayed"))) replay(event);
    if (event.contains("result")) use(event, event.at("at"));
    if (event.contains("not_followed")) {
      const auto note =
          "A graph made by hand was not checked: " + event.at("not_followed").get<std::string>();
      add_once(report_.notes, note);
    }
  }

  [[nodiscard]] ReplayTime now() const { return std::ssize(replayed_at_); }

 private:
  void capture(const Json& event) {
    const std::size_t number = event.at("captured");
    graphs_[number] = {.pool = event.at("pool").dump(),
                       .place = event.at("at"),
                       .allocated = event.at("allocated").get<std::vector<Addresses>>(),
                       .uses = event.at("uses"),
                       .backward = event.at("backward")};
    for (const auto& result : event.at("results"))
      results_[result.at("id")] = {.graph = number, .produced_at = result.at("at")};
  }

  void replay(const Json& event) {
    const std::size_t number = event.at("replayed");
    const std::string place = event.at("at");
    HandMadeGraph& graph = graphs_.at(number);
    replayed_at_.push_back(place);
    report_.exercised(kCapturedMemoryAlive);
    report_.exercised(kNoStaleRead);
    if (first_in_pool_.try_emplace(graph.pool, number).first->second != number)
      report_.exercised(kSharedPoolOrder);
    for (const auto& freed : event.at("freed")) report_freed(graph, freed);
    // A graph reads its inputs before it can reuse their memory.
    for (const auto& input : graph.uses) use(input, place);
    graph.replays.push_back(now());
  }

  void use(const Json& event, const std::string& place) {
    // A forked process goes on from captures that are in its parent's log.
    const auto result = results_.find(event.at("result"));
    if (result == results_.end()) return;
    if (event.at("reads") == true) read(result->second, event, place);
    if (event.at("writes") == true) result->second.written = now();
  }

  void read(const HandMadeResult& result, const Json& event, const std::string& place) {
    const HandMadeGraph& producer = graphs_.at(result.graph);
    if (producer.replays.empty()) return;
    // An alias from before the first replay is just another name for the static output.
    const ReplayTime taken = event.value("taken", ReplayTime{0});
    const bool holds_result = taken >= producer.replays.front();
    const auto overwritten = producer.first_replay_after(std::max(taken, result.written));
    if (holds_result && overwritten) return report_stale(result, event, place, *overwritten);

    const ReplayTime valid = std::max(producer.replays.back(), result.written);
    for (const auto& [number, other] : graphs_) {
      const auto later = other.first_replay_after(valid);
      if (later && other.writes_to(event.at("span").get<Addresses>()))
        return report_out_of_order(result, other, place, *later);
    }
  }

  void report_freed(const HandMadeGraph& graph, const Json& freed) {
    const std::string used_at = freed.at("used_at");
    const std::string freed_at = freed.at("freed_at");
    Finding finding{.invariant = kCapturedMemoryAlive,
                    .produced_at = used_at,
                    .kept = "address",
                    .killed_at = freed_at,
                    .read_at = replayed_at_.back(),
                    .timeline = {{0, "captured", used_at}}};
    if (!freed_at.empty()) finding.timeline.push_back({freed.at("freed_after"), "freed", freed_at});
    finding.timeline.push_back({now(), "replayed", finding.read_at});
    add(std::move(finding), freed_at,
        {{"Keep the tensor used at " + used_at +
              " for as long as the graph, and give it new values in place, with copy_()",
          true},
         {"Run the capture at " + graph.place + " again whenever that tensor is replaced", true}});
  }

  void report_stale(const HandMadeResult& result, const Json& event, const std::string& place,
                    ReplayTime overwritten) {
    const HandMadeGraph& producer = graphs_.at(result.graph);
    const ReplayTime taken = event.at("taken");
    Finding finding = overwritten_result(kNoStaleRead, result, place, overwritten);
    finding.kept = event.at("kept");
    finding.kept_at = event.at("kept_at");
    finding.timeline.front().generation = *--std::ranges::upper_bound(producer.replays, taken);
    finding.timeline.insert(finding.timeline.begin() + 1, {taken, "kept", finding.kept_at});
    const std::string kept_at = finding.kept_at;
    add(std::move(finding), kept_at,
        {producer.backward ? gradient_remedy()
                           : Remedy{"Clone the result at " + kept_at +
                                        ": a view or detach() shares the graph's memory",
                                    true}});
  }

  void report_out_of_order(const HandMadeResult& result, const HandMadeGraph& other,
                           const std::string& place, ReplayTime overwritten) {
    const HandMadeGraph& producer = graphs_.at(result.graph);
    Finding finding = overwritten_result(kSharedPoolOrder, result, place, overwritten);
    const std::string killed_at = finding.killed_at;
    std::vector<Remedy> remedies{
        {"Use or clone the result before the replay at " + killed_at, true},
        {producer.place == other.place
             ? "Give each graph captured at " + other.place + " a pool of its own"
             : "Give the graphs captured at " + producer.place + " and " + other.place +
                   " a pool each",
         true}};
    if (producer.backward) remedies.front() = gradient_remedy();
    add(std::move(finding), killed_at, std::move(remedies));
  }

  static Remedy gradient_remedy() {
    return {
        "Set gradients to None after each step, or give them memory of their own before the "
        "first backward pass",
        true};
  }

  [[nodiscard]] Finding overwritten_result(const char* invariant, const HandMadeResult& result,
                                           const std::string& place, ReplayTime overwritten) const {
    const std::string& killed_at = replayed_at_.at(static_cast<std::size_t>(overwritten) - 1);
    return {.invariant = invariant,
            .produced_at = result.produced_at,
            .kept = "reference",
            .killed_at = killed_at,
            .read_at = place,
            .timeline = {{graphs_.at(result.graph).replays.back(), "made", result.produced_at},
                         {overwritten, "killed", killed_at},
                         {now(), "read", place}}};
  }

  /// `line` is the one that the program would have to change.
  void add(Finding finding, const std::string& line, std::vector<Remedy> remedies) {
    finding.by_hand = true;
    finding.cause = fmt::format("{} {} {}", finding.invariant, finding.produced_at, line);
    if (Finding* added = report_.add(std::move(finding))) set_remedies(*added, std::move(remedies));
  }

  CheckReport& report_;
  std::map<std::size_t, HandMadeGraph> graphs_;
  std::map<std::size_t, HandMadeResult> results_;
  std::map<std::string, std::size_t> first_in_pool_;
  std::vector<std::string> replayed_at_;
};

}  // namespace

bool judge_replays(const fs::path& log, CheckReport& report) {
  for (const auto* name : {kCapturedMemoryAlive, kSharedPoolOrder})
    report.invariants.try_emplace(name, "not run");
  ReplayJudge judge(report);
  std::ifstream file(log);
  for (std::string line; std::getline(file, line);) judge.take(Json::parse(line, nullptr, false));
  return judge.now() > 0;
}

}  // namespace fxr
