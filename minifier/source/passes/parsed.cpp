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

std::string Parsed::free_name(const std::string& stem) const {
  std::string name = stem;
  for (int number = 2; !names.binders(name).empty() || !is_identifier(name); ++number)
    name = stem + std::to_string(number);
  return name;
}

bool Parsed::has_room(const Syntax& node, std::size_t more) const {
  // Beyond this, two lines read better than one.
  constexpr std::size_t kLongestLine = 96;
  return tree.text.find('\n', node.start) - (tree.text.rfind('\n', node.start) + 1) + more <=
         kLongestLine;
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

std::optional<std::map<std::string, const Syntax*>> bound_arguments(const Syntax& function,
                                                                    const Syntax& call,
                                                                    std::size_t skipped) {
  if (!function.all({"vararg", "kwarg", "kwonlyargs", "posonlyargs"}).empty()) return std::nullopt;
  const auto parameters = function.all({"args"});
  const auto defaults = function.all({"defaults"});
  const auto given = call.all({"args"});
  std::map<std::string, const Syntax*> bound;
  for (std::size_t i = skipped; i < parameters.size(); ++i) {
    const auto from_end = parameters.size() - i;
    if (from_end <= defaults.size())
      bound[parameters[i]->name] = defaults[defaults.size() - from_end];
    if (i - skipped < given.size() && !given[i - skipped]->is("Starred"))
      bound[parameters[i]->name] = given[i - skipped];
  }
  for (const Syntax* keyword : call.all({"keywords"})) bound[keyword->name] = keyword->children[0];
  return bound.size() + skipped == parameters.size() ? std::optional(bound) : std::nullopt;
}

bool comes_with_torch(std::string_view module) {
  return one_of(module,
                {"torch", "torch.nn", "torch.nn.functional", "torch.autograd", "torch.export",
                 "torch.func", "torch.fx", "torch.optim", "torch.compiler", "torch.library",
                 "torch.linalg", "torch.testing", "torch.distributed", "torch._dynamo",
                 "torch._dynamo.config", "torch._inductor", "torch._inductor.config"});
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
