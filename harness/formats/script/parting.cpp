#include "harness/formats/script/parting.hpp"

#include "harness/base/text.hpp"
#include "harness/formats/script/outline.hpp"
#include "harness/formats/script/symbols.hpp"

namespace fxr {
namespace {

/// The classes that each hold a whole graph: all that are named Repro, or else all that are
/// annotated.
std::vector<const Module*> whole_graphs(const Outline& outline) {
  const bool named = outline.find("Repro") != nullptr;
  std::vector<const Module*> roots;
  for (const auto& module : outline.modules) {
    if (!module.forward) continue;
    if (named ? module.name == "Repro" : is_annotated(outline.lines, *module.forward))
      roots.push_back(&module);
  }
  return roots;
}

bool gives_inputs(const Line& line) {
  return line.text.starts_with("def load_args(") || line.text.starts_with("args") ||
         line.text.starts_with("reader = ");
}

/// Whether a script can start with this line.
bool opens_script(const Line& line) {
  return line.text.starts_with("import ") || line.text.starts_with("from ") ||
         line.text.starts_with("os.environ") || contains(line.text, ".config.") ||
         is_symbol(line.text.substr(0, line.text.find(' ')));
}

/// Where the script that starts at `start` ends. `next` is the class of the script after it.
std::size_t script_end(Lines all, std::size_t start, const Module& root, const Module& next) {
  const bool inputs_first =
      std::ranges::any_of(all.subspan(start, root.header - start), gives_inputs);
  const auto after_class = root.header + 1 + block_under(all, root.header).size();
  auto end = after_class;
  if (!inputs_first) {
    while (end < next.header && !gives_inputs(all[end])) ++end;
    if (end == next.header) end = after_class;
  }
  const auto starts_another = [&](const Line& line) {
    return line.indent <= all[root.header].indent &&
           (line.text == "import torch" || line.text.starts_with("class ") ||
            (inputs_first && gives_inputs(line) && !contains(line.text, " in args")));
  };
  while (end < next.header && !starts_another(all[end])) ++end;
  while (end > after_class && opens_script(all[end - 1])) --end;
  return end;
}

}  // namespace

std::vector<Lines> separate_scripts(Lines all) {
  const Outline outline(all);
  const auto roots = whole_graphs(outline);
  std::vector<Lines> parts;
  std::size_t start = 0;
  for (std::size_t i = 0; i + 1 < roots.size(); ++i) {
    const auto end = script_end(all, start, *roots[i], *roots[i + 1]);
    parts.push_back(all.subspan(start, end - start));
    start = end;
  }
  parts.push_back(all.subspan(start));
  return parts;
}

}  // namespace fxr
