#include "harness/cudagraph/replays.hpp"

#include "support.hpp"

namespace fxr {
namespace {

/// The log of a program with two graphs in one pool. The first has a temporary at 100 and its
/// result at 200. The second's result takes the temporary's place.
class TwoGraphs {
 public:
  static constexpr int kFirst = 0;
  static constexpr int kSecond = 1;

  explicit TwoGraphs(const Json& second_uses = Json::array()) {
    capture(kFirst, 100, 300, Json::array());
    capture(kSecond, 100, 200, second_uses);
  }

  static Json use_of(int graph, bool reads) {
    const int begin = graph == kFirst ? 200 : 100;
    return {
        {"result", graph}, {"reads", reads}, {"writes", !reads}, {"span", {begin, begin + 100}}};
  }

  TwoGraphs& replay(int graph, const Json& freed = Json::array()) {
    return log({{"replayed", graph}, {"at", "replay " + std::to_string(graph)}, {"freed", freed}});
  }

  TwoGraphs& read(int graph, const std::string& line = "read", int taken = 0) {
    Json event = use_of(graph, true);
    event["at"] = line;
    if (taken > 0) event.update({{"taken", taken}, {"kept", "view"}, {"kept_at", "slice"}});
    return log(event);
  }

  TwoGraphs& write(int graph) {
    Json event = use_of(graph, false);
    event["at"] = "write";
    return log(event);
  }

  [[nodiscard]] CheckReport judged() const {
    Workspace workspace;
    const auto path = workspace.new_folder("check") / "log";
    write_file(path, text_);
    CheckReport report("model");
    judge_replays(path, report);
    return report;
  }

 private:
  void capture(int graph, int begin, int end, const Json& uses) {
    log({{"captured", graph},
         {"pool", {0, 1}},
         {"at", "capture"},
         {"backward", false},
         {"allocated", Json::array({{begin, end}})},
         {"results", Json::array({{{"id", graph}, {"at", "made " + std::to_string(graph)}}})},
         {"uses", uses}});
  }

  TwoGraphs& log(const Json& event) {
    text_ += event.dump() + "\n";
    return *this;
  }

  std::string text_;
};

}  // namespace

TEST_CASE("graphs that were never replayed are not checked") {
  CHECK_FALSE(TwoGraphs().read(0).judged().checked_anything());
  CHECK(TwoGraphs().replay(0).judged().invariants.at(kSharedPoolOrder) == "not run");
}

TEST_CASE("graphs may share a pool in any order that overwrites nothing still to be read") {
  const auto report =
      TwoGraphs().replay(1).read(1).replay(0).read(0).replay(1).read(0).read(1).judged();
  CHECK(report.findings.empty());
  CHECK(report.invariants.at(kSharedPoolOrder) == "held");
  CHECK(TwoGraphs().replay(1).replay(0).write(1).read(1).judged().findings.empty());
}

TEST_CASE("a result under another graph's temporary is lost at that graph's replay") {
  const auto report = TwoGraphs().replay(1).replay(0).read(1).judged();
  REQUIRE(report.signature() == kSharedPoolOrder);
  CHECK(report.findings.at(0).produced_at == "made 1");
  CHECK(report.findings.at(0).killed_at == "replay 0");
}

TEST_CASE("a replay reads the results that its graph takes from others") {
  TwoGraphs program(Json::array({TwoGraphs::use_of(0, true)}));
  CHECK(program.replay(0).replay(1).replay(1).judged().findings.empty());

  Json overlapping = TwoGraphs::use_of(0, true);
  overlapping["span"] = {150, 250};
  TwoGraphs reusing(Json::array({overlapping}));
  CHECK(reusing.replay(0).replay(1).judged().findings.empty());
  CHECK(reusing.replay(1).judged().findings.at(0).read_at == "replay 1");
}

TEST_CASE("a view from after one replay is stale after the next, and is one finding") {
  TwoGraphs program;
  CHECK(program.replay(0).read(0, "a", 1).replay(1).read(0, "a", 1).judged().findings.empty());
  CHECK(program.replay(0).read(0).judged().findings.empty());
  const auto report = program.read(0, "a", 1).read(0, "b", 1).read(0, "b", 1).judged();
  REQUIRE(report.findings.size() == 1);
  CHECK(encode(report)["findings"][0]["reads"] ==
        Json::parse(R"([{"place": "a", "count": 1}, {"place": "b", "count": 2}])"));
  CHECK(render_text(report).starts_with(R"(no-stale-read: a and 1 other line (3 times)
  replay 1        o  made at made 0
                  |  kept by a view at slice
  replay 3        x  overwritten by the replay at replay 0
                  !  read at a
                  !  read at b
)"));
}

TEST_CASE("each line that frees captured memory is a finding") {
  const auto freed_at = [](const char* line) {
    return Json{{"used_at", "use"}, {"freed_at", line}, {"freed_after", 0}};
  };
  const Json freed = Json::array({freed_at("a"), freed_at("b")});
  const auto report = TwoGraphs().replay(0, freed).replay(0, freed).judged();
  CHECK(report.signature() == kCapturedMemoryAlive);
  REQUIRE(report.findings.size() == 2);
  CHECK(report.findings[1].killed_at == "b");
  CHECK(report.findings[1].count == 2);
}

}  // namespace fxr
