#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// The parts that could stand for the whole.
std::vector<const Syntax*> stand_ins(const Syntax& node, const Parsed& parsed) {
  std::vector<const Syntax*> parts;
  if (node.is("Call")) {
    const Syntax& callee = *node.first("func");
    if (one_of(callee.name, {"compile", "export"})) return {};
    parts = node.all({"args"});
    const Syntax* object = callee.is("Attribute") ? callee.first("value") : nullptr;
    if (object != nullptr && !(parsed.names.is_imported(object->root()) && !object->has_call()))
      parts.insert(parts.begin(), object);
  } else if (!node.is("Attribute") ||
             (node.field != "func" && !parsed.names.is_imported(node.root()))) {
    parts =
        node.all({"value", "left", "right", "operand", "values", "body", "orelse", "elts", "elt"});
  }
  std::erase_if(parts,
                [](const Syntax* part) { return part->is("Constant") || part->is("Starred"); });
  return parts;
}

/// Without these a comparison would be stricter, a trial slower, or the code misleading.
bool is_needed_option(const Syntax& item) {
  return one_of(item.name, {"atol", "rtol", "equal_nan", "backend", "staticmethod", "classmethod"});
}

/// Without its seed, a generator could fail a check by chance.
bool is_seed(const Syntax& item, const Parsed& parsed) {
  return parsed.checks_itself && item.parent->is("Call") &&
         one_of(item.parent->first("func")->name, {"Random", "RandomState", "default_rng", "seed"});
}

void propose_items(const Syntax& node, const Parsed& parsed, SourceProposals& proposals) {
  if (node.is("Dict")) {
    const auto& all = node.children;
    const bool only_pairs = node.all({"keys"}).size() * 2 == all.size();
    for (std::size_t i = 0; only_pairs && i < all.size(); i += 2) {
      std::vector<const Syntax*> kept;
      std::vector<std::string> pairs;
      for (std::size_t j = 0; j < all.size(); j += 2) {
        if (j == i) continue;
        kept.insert(kept.end(), {all[j], all[j + 1]});
        pairs.push_back(parsed.text_of(*all[j]) + ": " + parsed.text_of(*all[j + 1]));
      }
      proposals.push_back(parsed.editing([&node, kept, text = "{" + join(pairs, ", ") + "}"](
                                             Edit& edit) { edit.replace(node, text, kept); }));
    }
    return;
  }
  auto items = node.all({"elts", "args", "keywords", "decorator_list", "bases"});
  std::erase_if(items, [&](const Syntax* item) {
    return item->is("arg") || is_needed_option(*item) || is_seed(*item, parsed);
  });
  // Numbers in a row are a shape or data, of which little is gained by dropping one.
  const auto is_number = [](const Syntax* item) {
    return item->is("Constant") || item->is("UnaryOp");
  };
  if (std::ranges::count_if(items, is_number) > 1) std::erase_if(items, is_number);
  for (auto width = (std::ssize(items) + 1) / 2; width > 0; width /= 2) {
    for (auto end = std::ssize(items); end >= width; end -= width) {
      proposals.push_back(parsed.editing(
          [chosen = std::vector(items.begin() + end - width, items.begin() + end)](Edit& edit) {
            for (const Syntax* item : chosen) edit.remove(*item);
          }));
    }
  }
}

}  // namespace

SourceProposals propose_parts(const Parsed& parsed) {
  SourceProposals proposals;
  for (const Syntax* node :
       parsed.find({"Call", "BinOp", "UnaryOp", "BoolOp", "Compare", "IfExp", "Subscript",
                    "Attribute", "Tuple", "List", "Set", "Dict", "ListComp", "FunctionDef",
                    "ClassDef", "Assign", "AnnAssign"})) {
    if ((node->binds && !node->is_statement()) || is_destructive(*node)) continue;
    if (const Syntax* value = node->is_statement() ? node->first("value") : nullptr) {
      const auto text = parsed.text_of(*value);
      if (node->is("AnnAssign")) {
        const Syntax* target = node->first("target");
        proposals.push_back(parsed.editing([=, name = parsed.text_of(*target)](Edit& edit) {
          edit.replace(*node, name + " = " + text, {target, value});
        }));
      } else if (node->is("Assign") && value->has_call()) {
        proposals.push_back(
            parsed.editing([=](Edit& edit) { edit.replace(*node, text, {value}); }));
      }
      continue;
    }
    if (!node->is_statement() && !node->is("Dict")) {
      for (const Syntax* part : stand_ins(*node, parsed))
        proposals.push_back(parsed.editing([=](Edit& edit) { edit.replace(*node, *part); }));
    }
    propose_items(*node, parsed, proposals);
  }
  return proposals;
}

SourceProposals propose_results(const Parsed& parsed) {
  SourceProposals proposals;
  const auto tuples = parsed.find({"Tuple"});
  for (const Syntax* given : tuples) {
    if (!given->parent->is("Return") && !(given->parent->is("Assign") && given->field == "value"))
      continue;
    const std::size_t count = given->children.size();
    std::vector<const Syntax*> takers;
    std::ranges::copy_if(tuples, std::back_inserter(takers), [&](const Syntax* other) {
      return other->binds && other->children.size() == count &&
             (given->parent->is("Return") ? other->parent->first("value") != nullptr &&
                                                other->parent->first("value")->is("Call")
                                          : other->parent == given->parent);
    });
    for (std::size_t at = 0; at < count; ++at) {
      for (const Syntax* taker : takers) {
        proposals.push_back(parsed.editing(
            [=](Edit& edit) { edit.remove(*given->children[at]).remove(*taker->children[at]); }));
      }
      for (const Syntax* picked : parsed.find({"Subscript"})) {
        if (!picked->first("value")->is("Call") ||
            parsed.text_of(*picked->first("slice")) != std::to_string(at))
          continue;
        proposals.push_back(parsed.editing([=](Edit& edit) {
          edit.replace(*given, *given->children[at]).replace(*picked, *picked->first("value"));
        }));
      }
    }
  }
  return proposals;
}

}  // namespace fxr
