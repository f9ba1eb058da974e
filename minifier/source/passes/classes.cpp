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
    function_ = variable_ != nullptr ? variable_->name : parsed.free_name(lower(kind.name));
  }

  void apply(Edit& edit) const {
    std::vector<std::string> members;
    std::vector<const Syntax*> kept;
    const auto given = made_.all({"args", "keywords"});
    std::string making = "pass";
    for (const Syntax* member : kind_.all({"body"})) {
      const Syntax* self = member->first("args");
      if (!member->is("FunctionDef") || self == nullptr ||
          member->first("decorator_list") != nullptr)
        return;
      kept.push_back(member);
      if (member->name != "__init__") {
        members.push_back(as_function(*member, *self));
      } else if (const auto statements = as_statements(*member); !statements) {
        return;
      } else if (given.empty()) {
        members.push_back(*statements);
      } else {
        making = *statements;
      }
    }
    members.emplace_back("pass");
    edit.replace(kind_, join(members, "\n"), kept);
    for (const Syntax* argument : given) edit.keep(*argument);
    const Syntax& statement = made_.statement();
    if (variable_ == nullptr) {
      edit.replace_span(
          statement.start, statement.end,
          moved_to(parsed_.tree, statement, kind_, making + "\n") +
              Edit(parsed_.tree, parsed_.names).replace(made_, function_).text_of(statement));
      edit.replace(made_, "");
      return;
    }
    edit.replace(statement, moved_to(parsed_.tree, statement, kind_, making), {variable_});
    for (const Syntax* read : parsed_.names.reads(variable_->name)) {
      if (read->parent->is("Attribute") && !read->scope().is("FunctionDef"))
        edit.replace_span(read->parent->start, read->parent->end, name_of(read->parent->name));
    }
  }

  /// Keeps the class, but has the object set up after it is made.
  void drop_initialiser(Edit& edit) const {
    const auto members = kind_.all({"body"});
    const auto found = std::ranges::find(members, "__init__", &Syntax::name);
    if (variable_ == nullptr || found == members.end() || (*found)->first("args") == nullptr)
      return;
    const auto statements = as_statements(**found, variable_->name + ".");
    if (!statements) return;
    const auto making = variable_->name + " = " + kind_.name + "()\n" + *statements;
    edit.replace(**found, "pass", (*found)->children);
    edit.replace_span(made_.parent->start, made_.parent->end,
                      moved_to(parsed_.tree, *made_.parent, kind_, making));
  }

 private:
  [[nodiscard]] std::string name_of(const std::string& member) const {
    return one_of(member, {"forward", "__call__"}) ? function_ : parsed_.free_name(member);
  }

  /// With an `owner`, members stay attributes of that.
  [[nodiscard]] Edit without_self(const Syntax& method, const std::string& owner = "") const {
    Edit inner(parsed_.tree, parsed_.names);
    method.walk([&](const Syntax& node) {
      if (node.is("Attribute") && node.children[0]->name == method.first("args")->name &&
          node.children[0]->is("Name"))
        inner.replace_span(node.start, node.end,
                           owner.empty() ? name_of(node.name) : owner + node.name);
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

  [[nodiscard]] std::optional<std::string> as_statements(const Syntax& initialiser,
                                                         const std::string& owner = "") const {
    const auto bound = bound_arguments(initialiser, made_, 1);
    if (!bound) return std::nullopt;
    const Edit inner = without_self(initialiser, owner);
    std::vector<std::string> statements{"pass"};
    for (const auto& [name, value] : *bound)
      statements.push_back(name + " = " + parsed_.text_of(*value));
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
        reads[0]->statement().first("body") != nullptr)
      continue;
    proposals.push_back(parsed.editing([kind, made = reads[0]->parent, &parsed](Edit& edit) {
      Dissolution(*kind, *made, parsed).apply(edit);
    }));
    proposals.push_back(parsed.editing([kind, made = reads[0]->parent, &parsed](Edit& edit) {
      Dissolution(*kind, *made, parsed).drop_initialiser(edit);
    }));
  }
  return proposals;
}

}  // namespace fxr
