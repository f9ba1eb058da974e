#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// Up to this many lines, a program reads better with `def` than with `lambda`.
constexpr std::size_t kShortProgram = 12;

/// `m.compile()` and `m.register_buffer('b', x)` as assignments, which other passes can follow.
void as_assignment(const Syntax& statement, const Parsed& parsed, Edit& edit) {
  const Syntax& call = *statement.children[0];
  if (!call.is("Call") || !call.first("func")->is("Attribute")) return;
  const Syntax& method = *call.first("func");
  const Syntax& owner = *method.first("value");
  const auto given = call.all({"args", "keywords"});
  if (method.name == "compile" && !parsed.names.is_imported(owner.root())) {
    std::vector<std::string> arguments{parsed.text_of(owner)};
    for (const Syntax* option : given) arguments.push_back(parsed.text_of(*option));
    edit.replace_span(statement.start, statement.end,
                      fmt::format("{} = torch.compile({})", arguments[0], join(arguments, ", ")));
  } else if (one_of(method.name, {"register_buffer", "register_parameter", "add_module"}) &&
             given.size() > 1 && !given[0]->name.empty()) {
    edit.replace(
        statement,
        fmt::format("{}.{} = {}", parsed.text_of(owner), given[0]->name, parsed.text_of(*given[1])),
        {&owner, given[1]});
  }
}

/// `a, b = f()` as `b = f()[1]`, if only `b` is of use.
void as_index(const Syntax& target, const Parsed& parsed, Edit& edit) {
  const Syntax& assignment = *target.parent->parent;
  const Syntax& value = *assignment.first("value");
  const auto& all = target.parent->children;
  if (value.is("Tuple") || !target.is("Name")) return;
  edit.replace(assignment,
               fmt::format("{} = {}[{}]", target.name, as_operand(parsed.tree, value),
                           std::ranges::find(all, &target) - all.begin()),
               {&target, &value});
}

/// `f(*(a, b))` as `f(a, b)`.
void as_items(const Syntax& starred, const Parsed& parsed, Edit& edit) {
  const auto items = starred.children[0]->all({"elts"});
  if (items.empty() || starred.binds) return;
  edit.replace_span(starred.start, starred.end,
                    parsed.tree.text.substr(items[0]->start, items.back()->end - items[0]->start));
}

/// A loss as the plainest way to one number.
void as_sum(const Syntax& call, const Parsed& parsed, Edit& edit) {
  const auto& name = call.first("func")->name;
  const Syntax* given = call.first("args");
  if (given != nullptr && (name.ends_with("_loss") || name.ends_with("cross_entropy")))
    edit.replace(call, as_operand(parsed.tree, *given) + ".sum()", {given});
}

/// All comprehensions at once, since a check may compare two of them.
void with_one_round(const Parsed& parsed, Edit& edit) {
  for (const Syntax* list : parsed.find({"ListComp"})) {
    if (!is_destructive(*list)) edit.replace(*list, *list->first("elt"));
  }
}

/// With no random numbers, a program needs no seed, and two of its objects are alike.
void with_counted_values(const Parsed& parsed, Edit& edit) {
  for (const Syntax* call : parsed.find({"Call"})) {
    if (!one_of(call->first("func")->dotted(), {"torch.randn", "torch.rand"})) continue;
    std::int64_t count = 1;
    std::vector<std::string> sizes;
    for (const Syntax* size : call->all({"args", "keywords"}))
      count *= to_integer(sizes.emplace_back(parsed.text_of(*size))).value_or(0);
    if (count <= 0) continue;
    const auto shape = sizes.size() > 1 ? fmt::format(".view({})", join(sizes, ", ")) : "";
    edit.replace_span(call->start, call->end, fmt::format("torch.arange({}.0){}", count, shape));
  }
}

/// `from torch import nn` goes, and `nn` becomes `torch.nn`.
void with_full_names(const Syntax& import, const Parsed& parsed, Edit& edit) {
  std::vector<std::pair<const Syntax*, std::string>> uses;
  for (const Syntax* alias : import.children) {
    const auto name = import.is("ImportFrom") ? import.value + "." + alias->value : alias->value;
    // After `from torch import a`, only a few of all that `a` could be are sure to be there.
    const bool is_there = comes_with_torch(name) ||
                          (import.value != "torch" && comes_with_torch(import.value) &&
                           !one_of(alias->value, {"attention", "experimental", "tensor", "fsdp"}));
    if (!is_there || one_of(alias->name, {"torch", "*"}) ||
        parsed.names.binders(alias->name).size() > 1)
      return;
    for (const Syntax* read : parsed.names.reads(alias->name)) {
      if (!parsed.has_room(*read, name.size())) return;
      uses.emplace_back(read, name);
    }
  }
  for (const auto& [read, name] : uses) edit.replace(*read, name);
  edit.replace(import, parsed.names.binders("torch").empty() ? "import torch" : "pass");
}

/// `compiled._orig_mod` as the name that torch.compile was given.
void as_original(const Syntax& attribute, const Parsed& parsed, Edit& edit) {
  if (!one_of(attribute.name, {"_orig_mod", "__wrapped__"})) return;
  const Syntax* made = attribute.first("value");
  if (const auto& binders = parsed.names.binders(made->name); made->is("Name") && !binders.empty())
    made = binders.back()->parent->first("value");
  if (made != nullptr && made->is("Call") && made->first("func")->name == "compile" &&
      made->first("args") != nullptr && made->first("args")->is("Name"))
    edit.replace_span(attribute.start, attribute.end, made->first("args")->name);
}

/// A function of one expression, where it is handed on.
void as_lambda(const Syntax& function, const Parsed& parsed, Edit& edit) {
  const auto body = function.all({"body"});
  const auto& reads = parsed.names.reads(function.name);
  const auto parameters = function.all({"args"});
  if (body.size() != 1 || !one_of(body[0]->type, {"Return", "Expr"}) || reads.size() != 1 ||
      body[0]->children.empty() || function.parent->is("ClassDef") || function.holds(*reads[0]) ||
      parameters.size() + 1 != function.children.size())
    return;
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Syntax* parameter : parameters) names.push_back(parameter->name);
  const auto text =
      fmt::format("(lambda {}: ({}))", join(names, ", "), parsed.text_of(*body[0]->children[0]));
  if (parsed.has_room(*reads[0], text.size()))
    edit.replace(*reads[0], text).replace(function, "pass", function.children);
}

}  // namespace

SourceProposals propose_spellings(const Parsed& parsed) {
  SourceProposals proposals;
  const auto propose = [&](const Syntax* node,
                           void (*respell)(const Syntax&, const Parsed&, Edit&)) {
    if (!is_destructive(*node))
      proposals.push_back(
          parsed.editing([=, &parsed](Edit& edit) { respell(*node, parsed, edit); }));
  };
  for (const Syntax* statement : parsed.find({"Expr"})) propose(statement, as_assignment);
  for (const Syntax* tuple : parsed.find({"Tuple"})) {
    if (!tuple->binds || !tuple->parent->is("Assign")) continue;
    for (const Syntax* target : tuple->children) propose(target, as_index);
  }
  for (const Syntax* update : parsed.find({"AugAssign"})) {
    proposals.push_back(parsed.editing([update](Edit& edit) {
      edit.replace_span(update->children[0]->end, update->children[1]->start, " = (")
          .replace_span(update->children[1]->end, update->end, ")");
    }));
  }
  for (const Syntax* text : parsed.find({"JoinedStr"})) {
    if (!is_destructive(*text))
      proposals.push_back(parsed.editing([text](Edit& edit) { edit.replace(*text, text->value); }));
    for (const Syntax* field : text->children) {
      if (!field->is("FormattedValue") || is_destructive(*text)) continue;
      proposals.push_back(parsed.editing(
          [=](Edit& edit) { edit.replace(*text, "(" + field->value + ")", {field}); }));
    }
  }
  for (const Syntax* call : parsed.find({"Call"})) propose(call, as_sum);
  proposals.push_back(parsed.editing([&parsed](Edit& edit) { with_one_round(parsed, edit); }));
  for (const Syntax* starred : parsed.find({"Starred"})) propose(starred, as_items);
  for (const Syntax* attribute : parsed.find({"Attribute"})) propose(attribute, as_original);
  return proposals;
}

SourceProposals propose_fewer_lines(const Parsed& parsed) {
  SourceProposals proposals;
  if (code_lines(parsed.tree.text) <= kShortProgram) return proposals;
  if (parsed.tree.calls({"torch.manual_seed"}))
    proposals.push_back(
        parsed.editing([&parsed](Edit& edit) { with_counted_values(parsed, edit); }));
  for (const Syntax* node : parsed.find({"Import", "ImportFrom", "FunctionDef"})) {
    proposals.push_back(parsed.editing([node, &parsed](Edit& edit) {
      (node->is("FunctionDef") ? as_lambda : with_full_names)(*node, parsed, edit);
    }));
  }
  return proposals;
}

}  // namespace fxr
