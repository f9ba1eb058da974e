#include "minifier/symptoms/choices.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// What a block has set, by the variable's name, in terms of the values from before the block.
using Assigned = std::map<std::string, Side>;

bool is_harmless(const Syntax& node, const Tree& tree, const Assigned& known) {
  if (const auto found = known.find(node.dotted()); found != known.end())
    return found->second.is_harmless;
  if (one_of(node.type, {"Constant", "Name"})) return true;
  const auto all_are = [&](const std::vector<const Syntax*>& parts) {
    return std::ranges::all_of(parts,
                               [&](const Syntax* part) { return is_harmless(*part, tree, known); });
  };
  const auto operation = operation_of(node, tree);
  if (node.is("Call"))
    return one_of(operation,
                  {"clamp", "clip", "clamp_min", "clamp_max", "nan_to_num", "relu", "abs", "tanh",
                   "sigmoid", "zeros_like", "ones_like", "full_like", "finfo"}) &&
           all_are(node.first("func")->children) && all_are(node.all({"args", "keywords"}));
  const auto is_number = [&](const char* side) {
    return to_real(tree.text_of(*node.first(side))).value_or(0) != 0;
  };
  const bool is_linear = one_of(operation, {"+", "-"}) ||
                         (operation == "*" && (is_number("left") || is_number("right"))) ||
                         (operation == "/" && is_number("right"));
  return (is_linear || one_of(node.type, {"UnaryOp", "keyword", "Attribute"})) &&
         all_are(node.children);
}

Side side_of(const Syntax& value, const SourceFile& file, const Assigned& known = {}) {
  if (const auto found = known.find(value.dotted()); found != known.end()) return found->second;
  std::vector<const Syntax*> uses;
  value.walk([&](const Syntax& node) {
    if (known.contains(node.dotted()) && (uses.empty() || !uses.back()->holds(node)))
      uses.push_back(&node);
  });
  std::string code = file.text_of(value);
  for (auto use = uses.rbegin(); use != uses.rend(); ++use)
    code.replace((*use)->start - value.start, (*use)->end - (*use)->start,
                 "(" + known.at((*use)->dotted()).code + ")");
  return {value.is("Tuple") ? "(" + code + ")" : code, is_harmless(value, file.tree(), known),
          !value.dotted().empty()};
}

Side value_in(const Assigned& known, const std::string& name) {
  return known.contains(name) ? known.at(name) : Side{name, true, true};
}

/// Whether every use of the name follows an assignment in the same side of some branch.
bool is_temporary(const std::string& name, const Syntax& function) {
  const auto is_use = [&](const Syntax& node) {
    return node.is("Name") && node.name == name && !node.binds;
  };
  const auto may_see_another = [&](const Syntax& node) {
    if (!is_use(node)) return one_of(node.type, {"Global", "Nonlocal"});
    const Syntax& user = node.statement();
    return !user.parent->is("If") ||
           std::ranges::none_of(user.parent->all({user.field}), [&](const Syntax* earlier) {
             return earlier->end <= user.start && earlier->is("Assign") &&
                    earlier->children[0]->dotted() == name;
           });
  };
  return function.is("FunctionDef") && function.has(is_use) && !function.has(may_see_another);
}

/// The variables that either side sets, and that outlast it.
std::set<std::string> results_of(const Assigned& then, const Assigned& otherwise,
                                 const Syntax& branch) {
  std::set<std::string> names;
  for (const Assigned* side : {&then, &otherwise}) {
    for (const auto& entry : *side) {
      if (!is_temporary(entry.first, branch.scope())) names.insert(entry.first);
    }
  }
  return names;
}

/// Nothing if the statements in that field of the branch do more than set variables.
std::optional<Assigned> assigned_in(const Syntax& branch, std::string_view field,
                                    const SourceFile& file, Assigned known = {}) {
  for (const Syntax* statement : branch.all({field})) {
    if (statement->is("If")) {
      const auto then = assigned_in(*statement, "body", file, known);
      const auto otherwise = assigned_in(*statement, "orelse", file, known);
      if (!then || !otherwise) return std::nullopt;
      const auto test = side_of(*statement->first("test"), file, known).code;
      for (const auto& name : results_of(*then, *otherwise, branch))
        known[name] = {fmt::format("(({}) if ({}) else ({}))", value_in(*then, name).code, test,
                                   value_in(*otherwise, name).code)};
    } else if (statement->is("Assign") && statement->children.size() == 2 &&
               !statement->children[0]->dotted().empty()) {
      Side value = side_of(*statement->first("value"), file, known);
      known[statement->children[0]->dotted()] = std::move(value);
    } else if (!statement->is("Pass")) {
      return std::nullopt;
    }
  }
  return known;
}

std::optional<Choice> choice_of_results(const Syntax& branch, const SourceFile& file) {
  const auto block = branch.parent->all({branch.field});
  const auto next = std::ranges::find(block, &branch) + 1;
  const Syntax* other = branch.first("orelse");
  if (other == nullptr && next != block.end()) other = *next;
  const Syntax* value = branch.first("body")->first("value");
  if (value == nullptr || other == nullptr || !other->is("Return") || other->children.empty())
    return std::nullopt;
  return Choice{{side_of(*value, file)},
                {side_of(*other->children[0], file)},
                "return ",
                std::max(other->end, branch.end)};
}

}  // namespace

std::optional<Choice> choice_in(const Syntax& branch, const SourceFile& file) {
  if (branch.is("IfExp"))
    return Choice{{side_of(*branch.first("body"), file)},
                  {side_of(*branch.first("orelse"), file)},
                  "",
                  branch.end};
  if (branch.first("body")->is("Return")) return choice_of_results(branch, file);
  const auto then = assigned_in(branch, "body", file);
  const auto otherwise = assigned_in(branch, "orelse", file);
  if (!then || !otherwise) return std::nullopt;
  const auto names = results_of(*then, *otherwise, branch);
  Choice choice{{}, {}, join({names.begin(), names.end()}, ", ") + " = ", branch.end};
  for (const auto& name : names) {
    choice.then.push_back(value_in(*then, name));
    choice.otherwise.push_back(value_in(*otherwise, name));
    // A flag in a tensor would only move the break to the line that reads it.
    if (one_of(choice.then.back().code, {"True", "False", "None"})) return std::nullopt;
  }
  return names.empty() ? std::nullopt : std::optional(choice);
}

}  // namespace fxr
