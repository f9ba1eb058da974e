#include "minifier/workaround/changes.hpp"

#include <fmt/format.h>

namespace fxr {

Amendments opening_with(std::string what, std::string cost, std::vector<std::string> statements,
                        const Locations& locations) {
  const SourceFile* script = locations.files.find(locations.script);
  if (script == nullptr) return {};
  return {{.what = std::move(what),
           .cost = std::move(cost),
           .files = {{locations.script, script->with_opening(statements)}},
           .opening = std::move(statements)}};
}

void each_statement(
    const std::vector<Place>& places, const Locations& locations,
    const std::function<void(const Place&, const SourceFile&, const Syntax&)>& visit) {
  std::set<const Syntax*> seen;
  for (const Place& place : places) {
    const SourceFile* file = is_users_file(place.file) ? locations.files.find(place.file) : nullptr;
    const Syntax* statement = file == nullptr ? nullptr : file->statement_at(place.line);
    if (statement != nullptr && seen.insert(statement).second) visit(place, *file, *statement);
  }
}

Amendments importing_torch(Amendments changes, const Locations& locations) {
  const auto binds_torch = [](const Syntax& node) {
    return node.is("alias") && node.name == "torch" && node.scope().parent == nullptr;
  };
  for (Amendment& change : changes) {
    for (auto& [path, text] : change.files) {
      const SourceFile& file = *locations.files.find(path);
      if (is_users_file(path) && std::ranges::none_of(file.tree().nodes, binds_torch))
        text = file.with_both(file.with_opening({"import torch"}), text).value_or(text);
    }
  }
  return changes;
}

std::string short_name(const Place& place) {
  return fmt::format("{}:{}", place.file.filename().native(), place.line);
}

}  // namespace fxr
