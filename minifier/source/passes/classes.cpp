#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// Turns the members of a class, which is called once as `made`, into names of the module.
class Dissolution {
 public:
  Dissolution(const Syntax& kind, const Syntax& made, const Parsed& parsed)
      : kind_(kind), made_(made), parsed_(parsed) {
    const Syntax& target = *made.parent->children[0];
    variable_ = made.parent->is("Assign") && target.is("Name") ? &target : nullptr;
    function_ = variable_ != nullptr ? variable_->name : free_name(lower(kind.name));
  }

  void apply(Edit& edit) const {
    std::vector<std::string> members;
    std::vector<const Syntax*> kept;
    for (const Syntax* member : kind_.all({"body"})) {
      const Syntax* self = member->first("args");
      if (!member->is("FunctionDef") || self == nullptr ||
          member->first("decorator_list") != nullptr)
        return;
      members.push_back(member->name == "__init__" ? as_statements(*member)
                                                   : as_function(*member, *self));
      kept.push_back(member);
    }
    edit.replace(kind_, join(members, "\n"), kept);
    if (variable_ == nullptr) {
      edit.replace(made_, function_);
      return;
    }
    edit.replace(*made_.parent, "pass", {variable_});
    for (const Syntax* read : parsed_.names.reads(variable_->name)) {
      if (read->parent->is("Attribute") && !read->scope().is("FunctionDef"))
        edit.replace_span(read->parent->start, read->parent->end, name_of(read->parent->name));
    }
  }

 private:
  /// One that the program does not use yet.
  [[nodiscard]] std::string free_name(std::string name) const {
    while (!parsed_.names.binders(name).empty() || !is_identifier(name)) name += "_";
    return name;
  }

  [[nodiscard]] std::string name_of(const std::string& member) const {
    return one_of(member, {"forward", "__call__"}) ? function_ : free_name(member);
  }

  [[nodiscard]] Edit without_self(const Syntax& method) const {
    Edit inner(parsed_.tree, parsed_.names);
    method.walk([&](const Syntax& node) {
      if (node.is("Attribute") && node.children[0]->name == method.first("args")->name &&
          node.children[0]->is("Name"))
        inner.replace_span(node.start, node.end, name_of(node.name));
    });
    return inner;
  }

  [[nodiscard]] std::string as_function(const Syntax& method, const Syntax& self) const {
    Edit inner = without_self(method);
    const bool more = parsed_.tree.text[self.end] == ',';
    inner.replace_span(method.start, self.end + (more ? 2 : 0),
                       "def " + name_of(method.name) + "(");
    return moved_to(parsed_.tree, kind_, method, inner.text_of(method));
  }

  [[nodiscard]] std::string as_statements(const Syntax& initialiser) const {
    const Edit inner = without_self(initialiser);
    std::vector<std::string> statements{"pass"};
    for (const Syntax* statement : initialiser.all({"body"})) {
      if (!parsed_.text_of(*statement).starts_with("super("))
        statements.push_back(moved_to(parsed_.tree, kind_, *statement, inner.text_of(*statement)));
    }
    return join(statements, "\n");
  }

  const Syntax& kind_;
  const Syntax& made_;
  const Parsed& parsed_;
  const Syntax* variable_ = nullptr;
  std::string function_;
};

}  // namespace

SourceProposals propose_functions(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Syntax* kind : parsed.find({"ClassDef"})) {
    const auto& reads = parsed.names.reads(kind->name);
    if (kind->parent->parent != nullptr || reads.size() != 1 || reads[0]->field != "func" ||
        reads[0]->parent->children.size() != 1)
      continue;
    proposals.push_back(parsed.editing([kind, made = reads[0]->parent, &parsed](Edit& edit) {
      Dissolution(*kind, *made, parsed).apply(edit);
    }));
  }
  return proposals;
}

}  // namespace fxr
