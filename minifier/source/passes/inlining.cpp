#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

using Nodes = std::vector<const Syntax*>;

/// A function of one expression is put in the place of up to this many calls.
constexpr std::size_t kMostCalls = 4;

/// The reads that an assignment's value reaches, if its block shows them all.
Nodes reads_reached(const Syntax& target, const Parsed& parsed) {
  const Syntax& assignment = target.statement();
  std::size_t end = assignment.parent->end;
  for (const Syntax* other : parsed.names.binders(target.name)) {
    if (other->start > target.start && &other->scope() == &target.scope())
      end = std::min(end, other->statement().end);
  }
  Nodes reads;
  for (const Syntax* read : parsed.names.reads(target.name)) {
    if (read->start >= assignment.end && read->end <= end && &read->scope() == &target.scope())
      reads.push_back(read);
  }
  return reads;
}

void inline_variable(const Syntax& target, const Syntax& value, const Parsed& parsed, Edit& edit) {
  if (!target.is("Name")) return;
  const bool trivial = value.is("Name") || value.is("Constant");
  const auto reads = trivial && parsed.names.binders(target.name).size() == 1
                         ? parsed.names.reads(target.name)
                         : reads_reached(target, parsed);
  const auto fits = [&](const Syntax* read) {
    return !read->binds && !is_destructive(*read) && !read->parent->is("FormattedValue") &&
           parsed.has_room(*read, value.end - value.start);
  };
  if (reads.empty() || (reads.size() > 1 && !trivial) || !std::ranges::all_of(reads, fits)) return;
  if (target.parent->is("Assign")) {
    edit.replace(*target.parent, "pass", {&value});
  } else {
    // The value's names live on where it is read.
    edit.keep(value).remove(target).remove(value);
  }
  for (const Syntax* read : reads) edit.replace(*read, as_operand(parsed.tree, value));
}

void propose_variables(const Parsed& parsed, SourceProposals& proposals) {
  for (const Syntax* assignment : parsed.find({"Assign"})) {
    if (assignment->children.size() != 2) continue;
    Nodes targets{assignment->children[0]};
    Nodes values{assignment->children[1]};
    if (targets[0]->is("Tuple") && values[0]->is("Tuple") && targets[0]->children.size() > 1) {
      targets = Nodes(targets[0]->children);
      values = Nodes(values[0]->children);
    }
    for (std::size_t at = 0; at < targets.size() && targets.size() == values.size(); ++at) {
      proposals.push_back(
          parsed.editing([target = targets[at], value = values[at], &parsed](Edit& edit) {
            inline_variable(*target, *value, parsed, edit);
          }));
    }
  }
}

/// What a function of one statement gives or does, if that is an expression.
const Syntax* only_expression(const Syntax& function) {
  const auto body = function.all({"body"});
  return body.size() == 1 && one_of(body[0]->type, {"Return", "Expr"}) ? body[0]->first("value")
                                                                       : nullptr;
}

void inline_expression(const Syntax& function, const Nodes& reads, const Parsed& parsed,
                       Edit& edit) {
  const Syntax& result = *only_expression(function);
  std::vector<std::pair<const Syntax*, std::string>> changes;
  for (const Syntax* read : reads) {
    const auto bound = bound_arguments(function, *read->parent);
    if (!bound) return;
    Edit inner(parsed.tree, parsed.names);
    result.walk([&](const Syntax& node) {
      if (node.is("Name") && bound->contains(node.name))
        inner.replace(node, as_operand(parsed.tree, *bound->at(node.name)));
    });
    changes.emplace_back(read->parent, "(" + inner.text_of(result) + ")");
    const std::size_t old = read->parent->end - read->parent->start;
    if (reads.size() > 1 &&
        !parsed.has_room(*read, std::max(changes.back().second.size(), old) - old))
      return;
  }
  for (const auto& [call, text] : changes)
    edit.replace(*call, text, call->all({"args", "keywords"}));
  edit.replace(function, "pass", function.children);
}

/// The body goes before the statement that calls it, and its result in the place of the call.
void inline_body(const Syntax& function, const Syntax& call, const Parsed& parsed, Edit& edit) {
  const auto bound = bound_arguments(function, call);
  const auto body = function.all({"body"});
  const Syntax& statement = call.statement();
  const Syntax* result = body.back()->is("Return") ? body.back()->first("value") : nullptr;
  const bool is_whole = call.parent == &statement && call.field == "value";
  if (!bound || statement.first("body") != nullptr || (result == nullptr && !is_whole)) return;
  const auto margin =
      "\n" + std::string(body[0]->start - parsed.tree.text.rfind('\n', body[0]->start) - 1, ' ');
  std::string text;
  for (const auto& [name, value] : *bound) {
    if (parsed.text_of(*value) != name) text += name + " = " + parsed.text_of(*value) + margin;
  }
  const auto& all = parsed.tree.text;
  const auto before = all.substr(statement.start, call.start - statement.start);
  text += all.substr(body[0]->start,
                     (result != nullptr ? body.back()->start : body.back()->end) - body[0]->start);
  if (result != nullptr && !(is_whole && before == parsed.text_of(*result) + " = "))
    text +=
        before + as_operand(parsed.tree, *result) + all.substr(call.end, statement.end - call.end);
  edit.replace_span(statement.start, statement.end,
                    moved_to(parsed.tree, statement, *body[0], text));
  edit.replace(*call.first("func"), "").replace(function, "pass", function.children);
}

/// The block of a `with` takes the place of the `yield` in a function of contextlib's kind.
void inline_context(const Syntax& function, const Syntax& call, const Parsed& parsed, Edit& edit) {
  const Syntax& with = *call.parent;
  const auto bound = bound_arguments(function, call);
  const auto body = function.all({"body"});
  const auto block = with.all({"body"});
  const Syntax* pause = nullptr;
  function.walk([&](const Syntax& node) { pause = node.is("Yield") ? node.parent : pause; });
  if (!bound || pause == nullptr || !pause->is("Expr") || with.children.size() != block.size() + 1)
    return;
  const auto& all = parsed.tree.text;
  std::string text;
  for (const auto& [name, value] : *bound)
    text += moved_to(parsed.tree, *body[0], function, name + " = " + parsed.text_of(*value) + "\n");
  text += all.substr(body[0]->start, pause->start - body[0]->start) +
          moved_to(parsed.tree, *pause, *block[0],
                   all.substr(block[0]->start, block.back()->end - block[0]->start)) +
          all.substr(pause->end, body.back()->end - pause->end);
  edit.replace_span(with.start, with.end, moved_to(parsed.tree, with, *body[0], text));
  edit.replace(*call.first("func"), "")
      .replace(function, "pass", function.all({"args", "defaults", "body"}));
}

}  // namespace

SourceProposals propose_inlined(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Syntax* function : parsed.find({"FunctionDef"})) {
    const auto& reads = parsed.names.reads(function->name);
    const auto is_call = [&](const Syntax* read) {
      return read->field == "func" && !function->holds(*read);
    };
    const bool is_expression = only_expression(*function) != nullptr;
    if (function->parent->is("ClassDef") || reads.empty() ||
        reads.size() > (is_expression ? kMostCalls : 1) || !std::ranges::all_of(reads, is_call))
      continue;
    proposals.push_back(parsed.editing([=, &reads, &parsed](Edit& edit) {
      const auto decorators = function->all({"decorator_list"});
      if (decorators.size() == 1 && decorators[0]->name == "contextmanager" && reads.size() == 1 &&
          reads[0]->parent->field == "context_expr")
        return inline_context(*function, *reads[0]->parent, parsed, edit);
      if (!decorators.empty()) return;
      if (is_expression) return inline_expression(*function, reads, parsed, edit);
      inline_body(*function, *reads[0]->parent, parsed, edit);
    }));
  }
  propose_variables(parsed, proposals);
  return proposals;
}

}  // namespace fxr
