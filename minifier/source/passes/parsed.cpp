#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {

std::vector<const Syntax*> Parsed::find(std::initializer_list<std::string_view> types) const {
  std::vector<const Syntax*> found;
  for (const Syntax& node : tree.nodes) {
    // The parts of an f-string have no spans of their own.
    const Syntax* at = node.parent;
    while (at != nullptr && !at->is("JoinedStr")) at = at->parent;
    if (at == nullptr && one_of(node.type, types)) found.push_back(&node);
  }
  std::ranges::stable_sort(found, std::greater{},
                           [](const Syntax* node) { return node->statement().start; });
  return found;
}

Proposal<Source> Parsed::editing(std::function<void(Edit&)> change) const {
  return {
      .make = [self = shared_from_this(), change = std::move(change)]() -> std::optional<Source> {
        Edit edit(self->tree, self->names);
        change(edit);
        auto text = edit.result();
        if (!text) return std::nullopt;
        return self->source.with_text(std::move(*text));
      }};
}

bool is_destructive(const Syntax& node) {
  const Syntax* callee = node.is("Call") ? node.first("func") : nullptr;
  const Syntax* module = &node;
  while (module->parent != nullptr) module = module->parent;
  const auto is_from = [&](const Syntax& alias) {
    const auto& home = alias.parent->is("ImportFrom") ? alias.parent->value : alias.value;
    const bool runs_commands =
        one_of(home, {"subprocess", "pty"}) ||
        (home == "os" && (contains_any(callee->name, {"exec", "spawn", "popen"}) ||
                          one_of(callee->name, {"replace", "truncate", "killpg"}) ||
                          one_of(alias.value, {"system", "remove", "unlink", "popen"}))) ||
        (home == "shutil" && one_of(alias.value, {"rmtree", "move"}));
    return runs_commands && callee->root() != nullptr && callee->root()->name == alias.name;
  };
  const bool destroys =
      callee != nullptr &&
      (one_of(callee->name, {"rmtree", "remove", "unlink", "rmdir", "removedirs", "system",
                             "rename", "move", "kill"}) ||
       module->has([&](const Syntax& part) { return part.is("alias") && is_from(part); }));
  return destroys || (node.parent != nullptr && is_destructive(*node.parent));
}

}  // namespace fxr
