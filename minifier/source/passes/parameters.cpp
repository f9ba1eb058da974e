#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

using Nodes = std::vector<const Syntax*>;

bool mentions_any(const Syntax& node, const std::set<std::string>& names) {
  bool found = false;
  node.walk([&](const Syntax& part) {
    found |= (part.is("Name") || part.is("Attribute")) && names.contains(part.name);
  });
  return found;
}

/// The names by which a function may be called: its own, its class's, and those of whatever is made
/// from these, such as a compiled form or an object.
std::set<std::string> handles_of(const Syntax& function, const Parsed& parsed) {
  std::set<std::string> names{function.name};
  if (function.parent->is("ClassDef") && one_of(function.name, {"forward", "__call__", "__init__"}))
    names = {function.parent->name};
  const auto follow = [&](const Syntax& node) {
    if (node.is("Return") && mentions_any(node, names) && &node.scope() != &function)
      names.insert(node.scope().name);
    const Syntax* value = node.is("Assign") ? node.first("value") : nullptr;
    if (node.is("For") || node.is("With")) value = node.first("iter");
    if (value == nullptr || !mentions_any(*value, names)) return;
    for (const Syntax* target : node.all({"targets", "target"})) {
      names.insert(target->name);
      for (const Syntax* item : target->all({"elts"})) names.insert(item->name);
    }
  };
  // A function may use a name that is given its value further down.
  for (std::size_t known = 0; function.name != "__init__" && known < names.size();) {
    known = names.size();
    std::ranges::for_each(parsed.tree.nodes, follow);
  }
  return names;
}

/// The items of a tuple that is written out here, or is assigned to this name.
Nodes items_of(const Syntax& node, const Parsed& parsed) {
  const auto& binders = parsed.names.binders(node.name);
  const bool named = node.is("Name") && binders.size() == 1 && binders[0]->parent->is("Assign");
  return (named ? *binders[0]->parent->first("value") : node).all({"elts"});
}

/// The arguments that give the parameter `name`, at `position`, its values.
Nodes arguments_for(const Syntax& function, const std::string& name, std::size_t position,
                    const Parsed& parsed) {
  const auto handles = handles_of(function, parsed);
  const bool of_object = one_of(function.name, {"forward", "__call__"});
  Nodes found;
  for (const Syntax* call : parsed.find({"Call"})) {
    const Syntax& callee = *call->first("func");
    Nodes given = call->all({"args"});
    const bool handle = callee.is("Call") || callee.is("Subscript") ? mentions_any(callee, handles)
                                                                    : handles.contains(callee.name);
    if (callee.name == "export" && given.size() > 1 && mentions_any(*given[0], handles)) {
      given = items_of(*given[1], parsed);
    } else if (!handle || (of_object && callee.name == function.parent->name)) {
      continue;
    } else if (given.size() == 1 && given[0]->is("Starred")) {
      given = items_of(*given[0]->children[0], parsed);
    }
    if (position < given.size()) found.push_back(given[position]);
    for (const Syntax* keyword : call->all({"keywords"})) {
      if (keyword->name == name) found.push_back(keyword);
    }
  }
  return found;
}

/// A parameter with its stars, annotation and default.
std::pair<std::size_t, std::size_t> span_of(const Syntax& parameter, const Parsed& parsed) {
  const auto& all = parameter.parent->children;
  const auto next = std::ranges::find(all, &parameter) + 1;
  const bool has_default = next != all.end() && (*next)->field.ends_with("defaults");
  return {parsed.tree.text.find_last_not_of('*', parameter.start - 1) + 1,
          has_default ? (*next)->end : parameter.end};
}

void remove_parameter(const Syntax& parameter, const Parsed& parsed, Edit& edit) {
  auto [start, end] = span_of(parameter, parsed);
  const std::string_view text = parsed.tree.text;
  if (text.substr(end).starts_with(", ")) {
    end += 2;
  } else if (text.substr(0, start).ends_with(", ")) {
    start -= text.substr(0, start).ends_with(", *, ") ? 5 : 2;
  }
  edit.replace_span(start, end, "");
}

void remove_argument(const Syntax& argument, const Parsed& parsed, Edit& edit) {
  const Syntax& holder = *argument.parent;
  if (!holder.is("Tuple") || holder.children.size() != 2) {
    edit.remove(argument);
    return;
  }
  const Syntax* other = holder.children[holder.children[0] == &argument ? 1 : 0];
  edit.replace(holder, "(" + parsed.text_of(*other) + ",)", {other});
}

}  // namespace

SourceProposals propose_parameters(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Syntax* function : parsed.find({"FunctionDef", "Lambda"})) {
    auto parameters = function->all({"posonlyargs", "args", "vararg", "kwonlyargs", "kwarg"});
    const auto decorators = function->all({"decorator_list"});
    if (function->parent->is("ClassDef") && !parameters.empty() &&
        std::ranges::count(decorators, "staticmethod", &Syntax::name) == 0)
      parameters.erase(parameters.begin());
    for (std::size_t at = parameters.size(); at-- > 0;) {
      const Syntax* parameter = parameters[at];
      const auto is_inside = [&](const Syntax* read) { return function->holds(*read); };
      if (std::ranges::any_of(parsed.names.reads(parameter->name), is_inside)) continue;
      proposals.push_back(parsed.editing([=, &parsed](Edit& edit) {
        remove_parameter(*parameter, parsed, edit);
        const auto position = parameter->field.ends_with("args") ? at : SIZE_MAX;
        const auto given = arguments_for(*function, parameter->name, position, parsed);
        for (const Syntax* argument : std::set(given.begin(), given.end()))
          remove_argument(*argument, parsed, edit);
      }));
    }
    for (const Syntax* note : function->all({"returns"})) {
      proposals.push_back(parsed.editing([note](Edit& edit) {
        edit.replace(*note, "").replace_span(note->start - 4, note->end, "");
      }));
    }
  }
  for (const Syntax* parameter : parsed.find({"arg"})) {
    if (const Syntax* note = parameter->first("annotation")) {
      proposals.push_back(parsed.editing([=](Edit& edit) {
        edit.replace(*note, "").replace_span(parameter->start, parameter->end, parameter->name);
      }));
    }
  }
  return proposals;
}

}  // namespace fxr
