#include "minifier/workaround/libraries.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/helpers.hpp"
#include "harness/graph/arg.hpp"

namespace fxr {
namespace {

/// `pkg.mod` for `.../site-packages/pkg/mod.py`.
std::string module_of(const fs::path& file) {
  const auto at = file.native().rfind("-packages/");
  if (at == std::string::npos) return "";
  auto name = file.native().substr(file.native().find('/', at) + 1);
  name = replace_all(replace_all(name.substr(0, name.size() - 3), "/__init__", ""), "/", ".");
  return std::ranges::all_of(split(name, '.'), is_identifier) ? name : "";
}

/// Lines `from` up to `to`, counted from 0, as Python's `inspect` gives them.
std::string stretch(const std::vector<std::string_view>& all, std::size_t from, std::size_t to) {
  std::string text;
  for (const auto line : std::span(all).subspan(from, to - from)) text.append(line).push_back('\n');
  return replace_all(text, "\r\n", "\n");
}

}  // namespace

std::optional<LibraryFunction> library_function_at(const Place& place, const SourceFile& file) {
  LibraryFunction found{module_of(place.file), "", nullptr};
  for (const Syntax* at = file.statement_at(place.line); at != nullptr; at = at->parent) {
    if (at->is("ClassDef")) found.name = "." + at->name + found.name;
    if (at->is("FunctionDef")) found = {found.module, "." + at->name, at};
  }
  if (found.module.empty() || found.definition == nullptr) return std::nullopt;
  found.name = found.module + found.name;
  return found;
}

std::optional<std::string> on_same_lines(const std::string& old, std::string text) {
  const auto missing = std::ranges::count(old, '\n') - std::ranges::count(text, '\n');
  if (missing < 0) return std::nullopt;
  const auto changed_end =
      text.rend() - std::mismatch(text.rbegin(), text.rend(), old.rbegin(), old.rend()).first;
  return text.insert(std::min(text.find('\n', changed_end), text.size()), missing, '\n');
}

std::vector<std::string> statements_that_edit(const fs::path& path, const SourceFile& file,
                                              const std::string& text) {
  const auto before = lines(file.tree().text);
  const auto after = lines(text);
  std::map<std::string, std::string> edits;
  std::string module;
  for (std::size_t at = 0; at < before.size(); ++at) {
    if (before[at] == after[at]) continue;
    std::size_t end = at;
    while (end < before.size() && before[end] != after[end]) ++end;
    std::size_t shown = at;
    while (shown > 0 && file.statement_at(shown + 1) == nullptr) --shown;
    const auto function = library_function_at({path, shown + 1}, file);
    if (!function) return {};
    // An edit goes to the first place that has its text, so that text may need the lines above it.
    const std::size_t first = file.line_of(*function->definition) - 1;
    const auto old_from = [&](std::size_t from) {
      return stretch(after, from, at) + stretch(before, at, end);
    };
    std::size_t from = at;
    while (old_from(first).find(old_from(from)) < stretch(after, first, from).size()) --from;
    edits[function->name] += "    (" + python_string(old_from(from)) + ",\n     " +
                             python_string(stretch(after, from, end)) + "),\n";
    module = function->module;
    at = end - 1;
  }
  Helpers helpers;
  const auto edit = helpers.use("edit_function");
  std::vector<std::string> statements{"\n\n" + std::string(trim(helpers.take_source())) + "\n\n",
                                      "import " + module};
  for (const auto& [name, pairs] : edits)
    statements.push_back(fmt::format("{}(\n    {},\n{})", edit, name, pairs));
  return edits.empty() ? std::vector<std::string>{} : statements;
}

}  // namespace fxr
