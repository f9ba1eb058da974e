#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// A line may grow to this by inlining. Beyond it, two lines read better than one.
constexpr std::size_t kLongestLine = 96;

std::size_t line_length(const Syntax& node, const Parsed& parsed) {
  const auto& text = parsed.tree.text;
  return text.find('\n', node.start) - (text.rfind('\n', node.start) + 1);
}

/// The reads that an assignment's value reaches, if its block shows them all.
std::vector<const Syntax*> reads_reached(const Syntax& target, const Parsed& parsed) {
  const Syntax& assignment = *target.parent;
  std::size_t end = assignment.parent->end;
  for (const Syntax* other : parsed.names.binders(target.name)) {
    if (other->start > target.start && &other->scope() == &target.scope())
      end = std::min(end, other->statement().end);
  }
  std::vector<const Syntax*> reads;
  for (const Syntax* read : parsed.names.reads(target.name)) {
    if (read->start >= assignment.end && read->end <= end && &read->scope() == &target.scope())
      reads.push_back(read);
  }
  return reads;
}

void propose_variables(const Parsed& parsed, SourceProposals& proposals) {
  for (const Syntax* assignment : parsed.find({"Assign"})) {
    const Syntax& target = *assignment->children[0];
    const Syntax* value = assignment->first("value");
    if (!target.is("Name") || assignment->children.size() != 2) continue;
    const bool trivial = value->is("Name") || value->is("Constant");
    const auto reads = trivial && parsed.names.binders(target.name).size() == 1
                           ? parsed.names.reads(target.name)
                           : reads_reached(target, parsed);
    const auto fits = [&](const Syntax* read) {
      return !read->binds && !is_destructive(*read) && !read->parent->is("FormattedValue") &&
             line_length(*read, parsed) + value->end - value->start <= kLongestLine;
    };
    if (reads.empty() || (reads.size() > 1 && !trivial) || !std::ranges::all_of(reads, fits))
      continue;
    proposals.push_back(parsed.editing([=, &parsed](Edit& edit) {
      edit.replace(*assignment, "pass", {value});
      for (const Syntax* read : reads) edit.replace(*read, as_operand(parsed.tree, *value));
    }));
  }
}

/// Each parameter's argument or default. Nothing if the call is not that plain.
std::optional<std::map<std::string, const Syntax*>> bound_arguments(const Syntax& function,
                                                                    const Syntax& call) {
  if (!function.all({"vararg", "kwarg", "kwonlyargs", "posonlyargs", "decorator_list"}).empty())
    return std::nullopt;
  const auto parameters = function.all({"args"});
  const auto defaults = function.all({"defaults"});
  const auto given = call.all({"args"});
  std::map<std::string, const Syntax*> bound;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto from_end = parameters.size() - i;
    if (from_end <= defaults.size())
      bound[parameters[i]->name] = defaults[defaults.size() - from_end];
    if (i < given.size() && !given[i]->is("Starred")) bound[parameters[i]->name] = given[i];
  }
  for (const Syntax* keyword : call.all({"keywords"})) bound[keyword->name] = keyword->children[0];
  return bound.size() == parameters.size() ? std::optional(bound) : std::nullopt;
}

void inline_call(const Syntax& function, const Syntax& call, const Parsed& parsed, Edit& edit) {
  const auto bound = bound_arguments(function, call);
  const auto body = function.all({"body"});
  const Syntax& statement = call.statement();
  const Syntax* result = body.back()->is("Return") ? body.back()->first("value") : nullptr;
  if (!bound || function.holds(call)) return;
  std::vector<const Syntax*> kept = function.children;
  if (body.size() == 1 && result != nullptr) {
    Edit inner(parsed.tree, parsed.names);
    result->walk([&](const Syntax& node) {
      if (node.is("Name") && bound->contains(node.name))
        inner.replace(node, as_operand(parsed.tree, *bound->at(node.name)));
    });
    edit.replace(call, "(" + inner.text_of(*result) + ")", call.all({"args", "keywords"}));
  } else if (call.parent == &statement && call.field == "value") {
    const auto margin =
        "\n" + std::string(body[0]->start - parsed.tree.text.rfind('\n', body[0]->start) - 1, ' ');
    std::string text;
    for (const auto& [name, value] : *bound) {
      if (parsed.text_of(*value) != name) text += name + " = " + parsed.text_of(*value) + margin;
    }
    const auto receiver = parsed.tree.text.substr(statement.start, call.start - statement.start);
    const auto end = result != nullptr ? body.back()->start : body.back()->end;
    text += parsed.tree.text.substr(body[0]->start, end - body[0]->start);
    if (result != nullptr && receiver != parsed.text_of(*result) + " = ")
      text += receiver + parsed.text_of(*result);
    edit.replace_span(statement.start, statement.end,
                      moved_to(parsed.tree, statement, *body[0], text));
    edit.replace(*call.first("func"), "");
  } else {
    return;
  }
  edit.replace(function, "pass", kept);
}

}  // namespace

SourceProposals propose_inlined(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Syntax* function : parsed.find({"FunctionDef"})) {
    const auto& reads = parsed.names.reads(function->name);
    if (function->parent->is("ClassDef") || reads.size() != 1 || reads[0]->field != "func")
      continue;
    proposals.push_back(parsed.editing([function, call = reads[0]->parent, &parsed](Edit& edit) {
      inline_call(*function, *call, parsed, edit);
    }));
  }
  propose_variables(parsed, proposals);
  return proposals;
}

}  // namespace fxr
