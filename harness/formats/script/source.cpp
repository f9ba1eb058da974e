#include "harness/formats/script/source.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Follows brackets and strings from one physical line to the next.
class Nesting {
 public:
  void scan(std::string_view line) {
    joined_ = false;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const char c = line[i];
      if (c == '\\') {
        joined_ = ++i == line.size();
      } else if (!quote_.empty()) {
        if (!line.substr(i).starts_with(quote_)) continue;
        i += quote_.size() - 1;
        quote_.clear();
      } else if (c == '#') {
        break;
      } else if (c == '"' || c == '\'') {
        quote_.assign(line.substr(i).starts_with(std::string(3, c)) ? 3 : 1, c);
        i += quote_.size() - 1;
      } else {
        depth_ += static_cast<int>(c == '(' || c == '[' || c == '{') -
                  static_cast<int>(c == ')' || c == ']' || c == '}');
      }
    }
  }

  [[nodiscard]] bool open() const { return depth_ > 0 || joined_ || !quote_.empty(); }

  /// Whether `next` continues the line. Prose with a stray bracket must not swallow the script.
  [[nodiscard]] bool continues_with(std::string_view next) const {
    if (quote_.size() == 3 || joined_) return true;
    next = trim(next);
    return depth_ > 0 && quote_.empty() &&
           !std::ranges::any_of(std::initializer_list<std::string_view>{"def ", "class ", "import ",
                                                                        "from ", "if __name__"},
                                [&](std::string_view start) { return next.starts_with(start); });
  }

 private:
  int depth_ = 0;
  bool joined_ = false;
  std::string quote_;
};

std::size_t indent_of(std::string_view line) {
  std::size_t width = 0;
  for (const char c : line.substr(0, line.find_first_not_of(" \t")))
    width += c == '\t' ? 8 - width % 8 : 1;
  return width;
}

}  // namespace

std::vector<Line> logical_lines(std::string_view text, std::size_t first_number) {
  const auto physical = lines(text);
  std::vector<Line> out;
  out.reserve(physical.size());
  std::string_view comment;
  for (std::size_t i = 0; i < physical.size(); ++i) {
    const auto start = trim(physical[i]);
    // Newer torch puts annotations before the place.
    if (const auto at = start.starts_with('#') ? start.find(" File: ") : std::string_view::npos;
        at != std::string_view::npos)
      comment = start.substr(at + 7);
    if (start.starts_with("# No stacktrace") || start.starts_with("def ")) comment = {};
    if (start.empty() || (start[0] == '#' && !contains(start, kLeftOutInput))) continue;
    Line line{.number = first_number + i,
              .indent = indent_of(physical[i]),
              .text = {},
              .comment = comment};
    Nesting nesting;
    nesting.scan(physical[i]);
    while (i + 1 < physical.size() && nesting.continues_with(physical[i + 1]))
      nesting.scan(physical[++i]);
    line.text = trim({start.data(), physical[i].data() + physical[i].size()});
    line.complete = !nesting.open();
    out.push_back(line);
  }
  return out;
}

Lines block_under(Lines all, std::size_t header) {
  std::size_t end = header + 1;
  while (end < all.size() && all[end].indent > all[header].indent) ++end;
  return all.subspan(header + 1, end - header - 1);
}

}  // namespace fxr
