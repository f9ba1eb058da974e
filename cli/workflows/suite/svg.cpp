#include "cli/workflows/suite/svg.hpp"

#include <fmt/format.h>

#include "harness/base/files.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kCharacterWidth = 8;
constexpr std::size_t kBoxHeight = 26;
constexpr std::size_t kRowHeight = 54;
constexpr std::size_t kGap = 16;

struct Box {
  std::string label;
  std::size_t row = 0;
  std::size_t x = 0;

  [[nodiscard]] std::size_t width() const { return label.size() * kCharacterWidth + kGap; }
  [[nodiscard]] std::size_t middle() const { return x + width() / 2; }
  [[nodiscard]] std::size_t top() const { return row * kRowHeight + 2; }
};

std::string svg_element(std::string_view label, std::size_t width, std::size_t height,
                        const std::string& content) {
  return fmt::format(
      R"(<svg role="img" aria-label="{0}" width="{1}" height="{2}" viewBox="0 0 {1} {2}">{3}</svg>)",
      label, width, height, content);
}

/// Each op goes one row below its operands, and each input just above its first user.
std::vector<Box> lay_out(const Json& sketched) {
  std::vector<Box> boxes;
  for (const auto& item : sketched) {
    Box box{.label = shorten(item.at("label").get<std::string>(), 48),
            .row = item.at("input") == true ? 0U : 1U};
    for (const std::size_t from : item.at("from"))
      box.row = std::max(box.row, boxes.at(from).row + 1);
    boxes.push_back(box);
  }
  for (auto user = boxes.size(); user-- > 0;) {
    for (const std::size_t from : sketched[user].at("from")) {
      Box& operand = boxes[from];
      if (sketched[from].at("input") == true &&
          (operand.row == 0 || operand.row >= boxes[user].row))
        operand.row = boxes[user].row - 1;
    }
  }
  std::map<std::size_t, std::size_t> used;
  for (auto at = boxes.size(); at-- > 0;) {
    boxes[at].x = used[boxes[at].row] + 2 * kGap;
    used[boxes[at].row] += boxes[at].width() + kGap;
  }
  return boxes;
}

}  // namespace

std::string graph_svg(const Json& boxes) {
  const auto placed = lay_out(boxes);
  std::string edges;
  std::string shapes;
  std::size_t width = 0;
  std::size_t height = 0;
  for (std::size_t at = 0; at < placed.size(); ++at) {
    const Box& box = placed[at];
    for (const std::size_t from : boxes[at].at("from")) {
      const Box& source = placed[from];
      // An edge that skips rows swings out to the left, clear of the boxes between.
      const bool skips = box.row > source.row + 1;
      edges += fmt::format(
          R"(<path d="M{} {} C{} {} {} {} {} {}"/>)", source.middle(), source.top() + kBoxHeight,
          skips ? -20 : static_cast<int>(source.middle()), source.top() + kBoxHeight + kGap,
          skips ? -20 : static_cast<int>(box.middle()), box.top() - kGap, box.middle(), box.top());
    }
    shapes += fmt::format(
        R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}" rx="5"/><text x="{}" y="{}">{}</text>)",
        boxes[at].at("input") == true ? "input" : "op", box.x, box.top(), box.width(), kBoxHeight,
        box.middle(), box.top() + 17, escape_xml(box.label));
    width = std::max(width, box.x + box.width() + 2);
    height = std::max(height, box.top() + kBoxHeight + 2);
  }
  return svg_element("graph", width, height, edges + shapes);
}

std::string timeline_svg(const Json& moments) {
  constexpr std::size_t kColumn = 210;
  std::string bands;
  std::string life;
  std::string marks;
  bool dead = false;
  for (std::size_t at = 0, start = 0; at < moments.size(); ++at) {
    const Json& moment = moments[at];
    const std::string event = moment.at("event");
    const auto x = at * kColumn + kColumn / 2;
    if (at > 0)
      life += fmt::format(R"(<path class="{}" d="M{} 46 H{}"/>)", dead ? "dead" : "alive",
                          x - kColumn, x);
    dead |= event == "killed";
    marks += fmt::format(
        R"(<circle class="{0}" cx="{1}" cy="46" r="7"/><text x="{1}" y="74">{0}</text><text x="{1}" y="92">{2}</text>)",
        escape_xml(event), x,
        escape_xml(
            shorten(fs::path(moment.at("place").get<std::string>()).filename().string(), 25)));
    if (at + 1 < moments.size() && moments[at + 1].at("generation") == moment.at("generation"))
      continue;
    bands += fmt::format(
        R"(<rect class="input" x="{}" y="1" width="{}" height="104" rx="5"/><text x="{}" y="20">generation {}</text>)",
        start * kColumn + 2, (at + 1 - start) * kColumn - 4, (start + at + 1) * kColumn / 2,
        moment.at("generation").get<std::int64_t>());
    start = at + 1;
  }
  return svg_element("timeline", moments.size() * kColumn, 106, bands + life + marks);
}

}  // namespace fxr
