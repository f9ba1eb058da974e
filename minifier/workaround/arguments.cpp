#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {
namespace {

/// The text of a call with one keyword set and some left out. `callee` may be a bare decorator.
std::string with_keyword(const Syntax& callee, const std::string& keyword,
                         std::initializer_list<std::string_view> dropped, const SourceFile& file) {
  std::vector<std::string> arguments;
  for (const Syntax* given : callee.field == "func" ? callee.parent->all({"args", "keywords"})
                                                    : std::vector<const Syntax*>{}) {
    const bool is_replaced = given->is("keyword") && (keyword.starts_with(given->name + "=") ||
                                                      one_of(given->name, dropped));
    if (!is_replaced) arguments.push_back(file.text_of(*given));
  }
  if (!keyword.empty()) arguments.push_back(keyword);
  return file.text_of(callee) + "(" + join(arguments, ", ") + ")";
}

/// The same change to each call of `function` in the user's files.
void change_calls(std::string_view function, const std::string& keyword,
                  std::initializer_list<std::string_view> dropped, Amendment change,
                  const Locations& locations, Amendments& changes) {
  for (const fs::path& path : locations.own) {
    const SourceFile* file = locations.files.find(path);
    if (file == nullptr) continue;
    std::vector<std::pair<const Syntax*, std::string>> edits;
    for (const Syntax& node : file->tree().nodes) {
      const bool is_called = node.field == "func" || node.field == "decorator_list";
      if (!is_called || !node.is("Attribute") || file->text_of(node) != function) continue;
      const Syntax* whole = node.field == "func" ? node.parent : &node;
      if (std::ranges::none_of(edits, [&](const auto& edit) { return edit.first->holds(*whole); }))
        edits.emplace_back(whole, with_keyword(node, keyword, dropped, *file));
    }
    if (auto text = file->replacing(edits); text != file->tree().text)
      change.files[path] = std::move(text);
  }
  if (!change.files.empty()) changes.push_back(std::move(change));
}

}  // namespace

Amendments compile_otherwise(const Locations& locations) {
  Amendments changes;
  for (const std::string strict : {"strict=True", "strict=False"})
    change_calls("torch.export.export", strict, {},
                 {"export with " + strict, "the model is traced in another way", {}}, locations,
                 changes);
  if (locations.cuda_graphs)
    change_calls("torch.compile", "", {"mode"},
                 {"compile without CUDA graphs", "each kernel is launched from Python", {}},
                 locations, changes);
  const SourceFile* script = locations.files.find(locations.script);
  for (const std::string backend : {"aot_eager", "eager"}) {
    const Amendment cheaper{"compile with the backend " + backend,
                            "Inductor is not used, so it runs no faster than eager",
                            {}};
    change_calls("torch.compile", "backend=" + python_string(backend), {"mode", "options"}, cheaper,
                 locations, changes);
    // The call may be a library's.
    if (script == nullptr) continue;
    changes.push_back(cheaper);
    changes.back().what = "force the backend " + backend;
    changes.back().files[locations.script] = script->with_opening(
        {"import torch.compiler",
         "torch.compiler.set_stance(force_backend=" + python_string(backend) + ")"});
  }
  return changes;
}

}  // namespace fxr
