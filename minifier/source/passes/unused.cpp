#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// Others, such as `backward`, may be called by a base class that is not in the file.
bool is_never_called(const Syntax& method, const Parsed& parsed) {
  const auto bases = method.parent->all({"bases"});
  const bool plain =
      std::ranges::all_of(bases, [](const Syntax* base) { return base->name == "Module"; });
  return plain && method.name != "forward" && !method.name.starts_with("__") &&
         !parsed.names.is_attribute_read(method.name);
}

void remove_unused_members(const Parsed& parsed, Edit& edit) {
  for (const Syntax& node : parsed.tree.nodes) {
    if (node.is("FunctionDef") && node.parent->is("ClassDef") && is_never_called(node, parsed))
      edit.remove(node);
    if (!node.binds || node.field != "targets" || parsed.names.is_attribute_read(node.name))
      continue;
    if ((node.is("Attribute") && !parsed.names.is_imported(node.root())) ||
        (node.is("Name") && node.scope().is("ClassDef")))
      edit.remove(*node.parent);
  }
}

}  // namespace

SourceProposals propose_unused(const Parsed& parsed) {
  const auto definitions = [&parsed](Edit& edit) {
    for (const auto& entry : parsed.names.all_binders()) edit.remove_if_unread(entry.first);
  };
  const auto members = [&parsed](Edit& edit) { remove_unused_members(parsed, edit); };
  const auto both = [=](Edit& edit) {
    definitions(edit);
    members(edit);
  };
  return {parsed.editing(both), parsed.editing(definitions), parsed.editing(members)};
}

}  // namespace fxr
