#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

bool is_tensor(const std::string& value) {
  return contains(value, "torch.") && contains(value, "(");
}

/// Whether the program needs less once `value` stands for `node`.
bool is_simpler(const Syntax& node, const std::string& value, const Parsed& parsed) {
  constexpr std::size_t kLongestForAName = 12;
  constexpr std::size_t kLongest = 72;
  if (value.size() > kLongest) return false;
  const auto text = parsed.text_of(node);
  const Syntax& statement = node.statement();
  const bool checks =
      statement.is("Assert") ||
      (node.parent->is("Call") && node.parent->first("func")->name.starts_with("assert"));
  if (checks || node.parent->is("Expr") || node.field == "func" || is_destructive(node) ||
      uses_compiler(node))
    return false;
  // A function reads better, and fails more often, with its tensors as arguments.
  const bool tensor = is_tensor(value);
  if (tensor && !node.parent->is("Assign") && node.scope().parent != nullptr) return false;
  if (node.is("Name")) return !tensor && value.size() <= kLongestForAName;
  bool depends = node.calls({"load"});
  int calls = 0;
  node.walk([&](const Syntax& part) {
    calls += part.is("Call") ? 1 : 0;
    depends |= part.is("Name") && part.name != "torch" && !parsed.names.binders(part.name).empty();
  });
  return depends || (calls > 1 && value.size() < text.size());
}

}  // namespace

SourceProposals propose_constants(const Parsed& parsed, const Json& values) {
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::string>> by_span;
  for (const Json& row : values) by_span[{row.at(0), row.at(1)}] = row.at(2);
  const auto start = parsed.names.binders("torch").empty() ? "import torch\n" : "";
  const auto variable = parsed.free_name("x");
  SourceProposals proposals;
  for (const Syntax* node : parsed.find({"Name", "Call", "Attribute", "Subscript", "ListComp",
                                         "BinOp", "UnaryOp", "BoolOp", "Compare", "IfExp"})) {
    for (const auto& value : by_span[{node->start, node->end}]) {
      if (!is_simpler(*node, value, parsed)) continue;
      proposals.push_back(parsed.editing([=](Edit& edit) {
        // The import must outlive the code that goes.
        std::vector<const Syntax*> kept;
        node->walk([&](const Syntax& part) {
          if (part.is("Name") && part.name == "torch") kept.push_back(&part);
        });
        edit.replace_span(0, 0, start);
        if (!is_tensor(value) || node->scope().parent == nullptr) {
          edit.replace(*node, "(" + value + ")", kept);
          return;
        }
        // It is made outside, since compiled code must not come to draw random numbers.
        const Syntax* top = node;
        while (top->parent->parent != nullptr) top = top->parent;
        edit.replace(*node, variable, kept)
            .replace_span(top->start - 1, top->start - 1, "\n" + variable + " = " + value);
      }));
    }
  }
  return proposals;
}

SourceProposals propose_backend(const Parsed& parsed, std::string_view backend) {
  const auto option = "backend=" + std::string("'") + std::string(backend) + "'";
  return {parsed.editing([&parsed, option](Edit& edit) {
    for (const Syntax* name : parsed.find({"Attribute"})) {
      if (name->dotted() != "torch.compile") continue;
      const Syntax& call = *name->parent;
      if (name->field == "decorator_list")
        edit.replace_span(name->end, name->end, "(" + option + ")");
      if (name->field != "func") continue;
      const auto keywords = call.all({"keywords"});
      if (const auto named = std::ranges::find(keywords, "backend", &Syntax::name);
          named != keywords.end()) {
        edit.replace(**named, option);
        continue;
      }
      edit.replace_span(call.end - 1, call.end - 1,
                        (call.children.size() > 1 ? ", " : "") + option);
    }
  })};
}

}  // namespace fxr
