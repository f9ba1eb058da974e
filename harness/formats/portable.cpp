#include "harness/formats/portable.hpp"

#include <vector>

#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

struct Helper {
  std::string name;
  std::string source;
  bool needed = false;
};

/// `def f(a: list[int], b: bool = False) -> Fn:` becomes `def f(a, b=False):`.
std::string without_annotations(std::string_view header) {
  std::string out;
  int depth = 0;
  bool skipping = false;
  for (const char c : header.substr(0, header.rfind(" -> "))) {
    depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    if (depth == 0 && contains(":,=)", {&c, 1})) skipping = c == ':';
    if (!skipping) out += c;
  }
  return replace_all(out, "= ", "=") + ":";
}

void add_helpers(const std::string& module, std::vector<Helper>& helpers) {
  const auto before = helpers.size();
  for (auto line : lines(resource("harness/workers/python/fxreduce_worker/" + module))) {
    if (line.starts_with("def "))
      helpers.push_back({.name = std::string(line.substr(4, line.find('(') - 4)), .source = {}});
    if (helpers.size() == before) continue;
    helpers.back().source += trim(line).starts_with("def ")
                                 ? without_annotations(line)
                                 : replace_all(std::string(line), ": Any =", " =");
    helpers.back().source += '\n';
  }
}

/// Finds `name(...)` and `f(name)`.
bool calls(std::string_view source, const std::string& name) {
  for (auto at = source.find(name); at != std::string_view::npos; at = source.find(name, at + 1)) {
    const bool starts = at > 0 && !is_word(source[at - 1]) && source[at - 1] != '.';
    const auto after = source.substr(at + name.size(), 1);
    if (starts && (after == "(" || (source[at - 1] == '(' && after == ")"))) return true;
  }
  return false;
}

}  // namespace

std::string portable_functions(const std::string& script) {
  std::vector<Helper> helpers;
  add_helpers("portable.py", helpers);
  add_helpers("comparison.py", helpers);
  std::string callers = script;
  // A helper calls only those above it.
  for (auto helper = helpers.rbegin(); helper != helpers.rend(); ++helper) {
    helper->needed = calls(callers, helper->name);
    if (helper->needed) callers += helper->source;
  }
  std::string out;
  for (const auto& helper : helpers) {
    if (helper.needed) out += std::string(trim(helper.source)) + "\n\n\n";
  }
  return out;
}

}  // namespace fxr
