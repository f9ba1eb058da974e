#include "cli/workflows/bisect/conclusion.hpp"
#include "cli/workflows/bisect/order.hpp"
#include "cli/workflows/bisect/report_line.hpp"
#include "minifier/report/folder.hpp"
#include "support.hpp"

namespace fxr {
namespace {

struct FakeBisection {
  Bisection found;
  std::vector<std::string> tried;
};

/// Searches releases 2.5, 2.6 and so on. Each letter of `truth` is how one does: good, bad,
/// different or unsupported. It starts from the `B`, and may not try a `-`.
FakeBisection fake_bisection(const std::string& truth) {
  FakeBisection out{.found = {.start = truth.find('B')}, .tried = {}};
  Ladder& ladder = out.found.ladder;
  for (const char letter : truth) {
    ladder.push_back({.version = "2." + std::to_string(ladder.size() + 5),
                      .listed = true,
                      .allowed = letter != '-',
                      .mark = letter == 'B' ? Mark::Bad : Mark::Untried});
  }
  const std::map<char, Mark> marks{
      {'g', Mark::Good}, {'b', Mark::Bad}, {'d', Mark::Different}, {'u', Mark::Unsupported}};
  search_ladder(ladder, truth.find('B'), [&](Rung& rung) {
    rung.mark = marks.at(truth.at(&rung - ladder.data()));
    out.tried.push_back(rung.version);
  });
  return out;
}

std::string fake_conclusion(const std::string& truth) {
  return conclusion_of(fake_bisection(truth).found);
}

}  // namespace

TEST_CASE("versions are ordered as pip orders them") {
  const std::vector<std::string> ordered{"2.9.1",
                                         "2.10.0.dev20250901+cpu",
                                         "2.10.0.dev20251002",
                                         "2.10.0a0+git1a2b",
                                         "2.10.0rc2",
                                         "2.10.0rc10",
                                         "2.10.0+cu128",
                                         "2.10.0.post100",
                                         "2.10.1"};
  for (std::size_t a = 0; a < ordered.size(); ++a) {
    for (std::size_t b = 0; b < ordered.size(); ++b)
      CHECK(std::is_lt(compare_versions(ordered[a], ordered[b])) == (a < b));
    CHECK(is_prerelease(ordered[a]) == (a >= 1 && a <= 5));
  }
  CHECK(std::is_eq(compare_versions("2.8", "2.8.0+cpu")));
  for (const auto* text : {"", "new", "2.", "2.8.x", "2.8+../..", ">=2.8"})
    CHECK(!is_version(text));
}

TEST_CASE("bisect finds both ends of any spell of failing, in the tries that it announces") {
  constexpr std::size_t kCount = 12;
  for (std::size_t first = 0; first < kCount; ++first) {
    for (std::size_t last = first; last < kCount; ++last) {
      for (std::size_t start = first; start <= last; ++start) {
        std::string truth(kCount, 'g');
        truth.replace(first, last - first + 1, last - first + 1, 'b')[start] = 'B';
        CAPTURE(truth);
        const auto [found, tried] = fake_bisection(truth);
        const Json json = encode(found);
        CHECK(json["first_bad"] == (first == 0 ? Json() : Json(found.ladder[first].version)));
        CHECK(json["first_fixed"] ==
              (last + 1 == kCount ? Json() : Json(found.ladder[last + 1].version)));
        Ladder untried(kCount);
        untried[start].mark = Mark::Bad;
        CHECK(tried.size() <= most_tries(untried, start));
      }
    }
  }
}

TEST_CASE("bisect tries the newest release first") {
  CHECK(fake_bisection("ggBbbggg").tried.front() == "2.12");
  CHECK(fake_bisection("Bbbbbbbb").tried == std::vector<std::string>{"2.12"});
  CHECK(fake_conclusion("gBbg") ==
        "Already fixed in 2.8; the last release to fail is 2.7. First broken in 2.6; 2.5 passes.");
}

TEST_CASE("a version that is skipped, or out of bounds, leaves a range") {
  CHECK(fake_conclusion("guBdg") ==
        "Already fixed in 2.9; the fix came at some point after 2.7. First broken after 2.5, and "
        "no later than 2.7. Skipped: 2.6 (cannot run it), 2.8 (fails in another way).");
  const Json json = encode(fake_bisection("B-g").found);
  CHECK(json["first_fixed"].is_null());
  CHECK(json["fixed"] == Json{{"after", "2.5"}, {"by", "2.7"}});
  CHECK(encode(fake_bisection("Bdd").found)["fixed"].is_null());
  CHECK(encode(fake_bisection("uuugbBubgu").found)["first_bad"] == "2.9");
  CHECK(encode(fake_bisection("uuugbBubgu").found)["first_fixed"] == "2.13");
}

TEST_CASE("a failure that has come back, or is flaky, is not called fixed") {
  Bisection found{.ladder = {{.version = "2.5", .listed = true, .mark = Mark::Bad},
                             {.version = "2.6", .listed = true, .mark = Mark::Good},
                             {.version = "2.7", .listed = true, .mark = Mark::Bad}},
                  .start = 0};
  CHECK(encode(found)["fixed"].is_null());
  CHECK_CONTAINS(conclusion_of(found), "It passes in 2.6, between versions that fail.");
  found.ladder.pop_back();
  found.flaky = true;
  CHECK(encode(found)["first_fixed"].is_null());
  CHECK(!contains(conclusion_of(found), "fixed"));
}

TEST_CASE("the conclusion goes under the report's heading, and replaces an earlier one") {
  const std::string code = "```python\n## Versions\n```\n";
  for (const std::string heading : {"## Versions\n", "### Versions\n"}) {
    const auto once = with_conclusion(heading + "\ntorch\n" + code, "Old.").value();
    CHECK(with_conclusion(once, "New.").value() ==
          heading + "\nNew. <!-- fxreduce bisect -->\n\ntorch\n" + code);
  }
  CHECK(!with_conclusion(code, "New."));
}

TEST_CASE("only fxreduce's own report about the input gets the conclusion") {
  const Scratch scratch;
  const auto out = scratch.folder.path() / "out";
  OutputFolder(out, {}).write("report.md", "## Versions\n");
  CHECK(!add_to_report(out / "unrelated.py", "One."));
  CHECK(!add_to_report(out / "other/crash/repro.py", "One."));
  CHECK(add_to_report(out / "aten/repro.py", "One."));
  CHECK(add_to_report(out, "Two."));
  append_file(out / "report.md", "My notes.\n");
  CHECK(!add_to_report(out, "Three."));
  CHECK(read_file(out / "report.md") ==
        "## Versions\n\nTwo. <!-- fxreduce bisect -->\n\nMy notes.\n");
}

}  // namespace fxr
