#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {
namespace {

using Keywords = std::map<std::string, std::string>;

/// The text of a call with other keywords. `callee` may be a bare decorator.
std::string with_keywords(const Syntax& callee, const Keywords& keywords, const SourceFile& file) {
  std::vector<std::string> arguments;
  for (const Syntax* given : callee.field == "func" ? callee.parent->all({"args", "keywords"})
                                                    : std::vector<const Syntax*>{}) {
    if (!given->is("keyword") || !keywords.contains(given->name))
      arguments.push_back(file.text_of(*given));
  }
  for (const auto& [name, value] : keywords) {
    if (value != "None") arguments.push_back(name + "=" += value);
  }
  return file.text_of(callee) + "(" + join(arguments, ", ") + ")";
}

/// The same change to each call of `function` in the user's files. Nothing if there is none.
Amendments change_calls(std::string_view function, Amendment change, const Locations& locations) {
  change.reaches_call = false;
  for (const fs::path& path : locations.own) {
    const SourceFile* file = locations.files.find(path);
    if (file == nullptr) continue;
    const auto& known = locations.compiled_at;
    const Syntax* used = known && known->file == path ? file->statement_at(known->line) : nullptr;
    std::vector<std::pair<const Syntax*, std::string>> edits;
    for (const Syntax& node : file->tree().nodes) {
      if (node.field != "func" && node.field != "decorator_list") continue;
      const bool is_used = &node.statement() == used;
      const bool is_method = is_used && node.name == "compile" && function == "torch.compile";
      const Syntax* whole = node.field == "func" ? node.parent : &node;
      if ((!is_method && file->meaning_of(node) != function) ||
          std::ranges::any_of(edits, [&](const auto& edit) { return edit.first->holds(*whole); }))
        continue;
      edits.emplace_back(whole, with_keywords(node, change.options, *file));
      change.reaches_call |= is_used && edits.back().second != file->text_of(*whole);
    }
    if (auto text = file->replacing(edits); text != file->tree().text)
      change.files[path] = std::move(text);
  }
  return change.files.empty() ? Amendments{} : Amendments{std::move(change)};
}

void append(Amendments& all, const Amendments& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

Amendments allowing_breaks(const Locations& locations) {
  return change_calls("torch.compile",
                      {.what = "compile without fullgraph=True",
                       .cost = "fullgraph=True goes, so a graph break is no longer an error",
                       .files = {},
                       .options = {{"fullgraph", "None"}}},
                      locations);
}

Amendments without_fullgraph(const Amendments& changes, const Locations& locations) {
  const Amendments alone = allowing_breaks(locations);
  if (alone.empty()) return {};
  Amendments all;
  for (Amendment change : changes) {
    bool fits = true;
    for (const auto& [path, text] : alone[0].files) {
      const auto both = change.files.contains(path)
                            ? locations.files.find(path)->with_both(change.files.at(path), text)
                            : text;
      fits &= both.has_value();
      change.files[path] = both.value_or("");
    }
    change.cost += ", and " + alone[0].cost;
    change.options = alone[0].options;
    change.reaches_call &= alone[0].reaches_call;
    if (fits) all.push_back(std::move(change));
  }
  return all;
}

Amendments compile_with(const std::string& keyword, const std::string& value, std::string cost,
                        const Locations& locations) {
  return change_calls("torch.compile",
                      {.what = "compile with " + keyword + "=" + value,
                       .cost = std::move(cost),
                       .files = {},
                       .options = {{keyword, value}}},
                      locations);
}

Amendments compile_otherwise(const Locations& locations) {
  Amendments changes;
  const auto add = [&](std::string_view function, std::string what, std::string cost,
                       Keywords keywords) {
    append(changes, change_calls(function,
                                 {.what = std::move(what),
                                  .cost = std::move(cost),
                                  .files = {},
                                  .options = std::move(keywords)},
                                 locations));
  };
  for (const std::string strict : {"True", "False"})
    add("torch.export.export", "export with strict=" + strict, "the model is traced in another way",
        {{"strict", strict}});
  if (locations.only_exports) return changes;
  if (locations.cuda_graphs)
    add("torch.compile", "compile without CUDA graphs", "each kernel is launched from Python",
        {{"mode", "None"}, {"options", "None"}});
  for (const std::string backend : {"aot_eager", "eager"}) {
    const std::string cost = "Inductor is not used, so it runs no faster than eager";
    add("torch.compile", "compile with the backend " + backend, cost,
        {{"backend", python_string(backend)}, {"mode", "None"}, {"options", "None"}});
    // The call may be a library's.
    append(changes,
           opening_with("force the backend " + backend, cost,
                        {"import torch.compiler",
                         "torch.compiler.set_stance(force_backend=" + python_string(backend) + ")"},
                        locations));
  }
  return changes;
}

}  // namespace fxr
