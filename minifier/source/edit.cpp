#include "minifier/source/edit.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

bool binds_variable(const Syntax& node) {
  return node.binds && !node.name.empty() && !node.is("Attribute") &&
         !(node.is("Name") && node.parent->is("AugAssign"));
}

/// `a.b.c = ...`, for the name `a`. That gives it state, but does not use it.
bool is_only_set_up(const Syntax& name) {
  const Syntax* chain = &name;
  while (chain->parent->is("Attribute")) chain = chain->parent;
  return chain != &name && chain->field == "targets" && chain->parent->is("Assign");
}

std::size_t line_start(const Tree& tree, const Syntax& node) {
  return node.start == 0 ? 0 : tree.text.rfind('\n', node.start - 1) + 1;
}

/// The items that commas join it to.
std::vector<const Syntax*> fellows_of(const Syntax& item) {
  if (one_of(item.field, {"args", "keywords", "bases"}) && !item.is("arg"))
    return item.parent->all({"args", "keywords", "bases"});
  return item.parent->all({item.field});
}

}  // namespace

Names::Names(const Tree& tree) : tree_(tree) {
  for (const Syntax& node : tree.nodes) {
    const bool member = node.is_statement() && node.parent->is("ClassDef");
    if (binds_variable(node) && !member && !(node.is("Name") && node.scope().is("ClassDef"))) {
      binders_[node.name].push_back(&node);
    } else if (node.is("Name") && (!node.binds || node.parent->is("AugAssign"))) {
      reads_[node.name].push_back(&node);
    } else if ((node.is("Attribute") && !node.binds) || node.is("Constant")) {
      attributes_.insert(node.name);
    }
  }
}

const Names::Nodes& Names::binders(const std::string& name) const {
  static const Nodes none;
  return binders_.contains(name) ? binders_.at(name) : none;
}

const Names::Nodes& Names::reads(const std::string& name) const {
  static const Nodes none;
  return reads_.contains(name) ? reads_.at(name) : none;
}

bool Names::is_imported(const Syntax* name) const {
  return name != nullptr && std::ranges::any_of(binders(name->name), [](const Syntax* binder) {
           return binder->is("alias");
         });
}

bool Names::only_defines(const Syntax& binder) const {
  if (binder.is("alias")) return binder.name != "*" && binder.parent->name != "__future__";
  if (binder.is_statement())
    return binder.first("decorator_list") == nullptr || binder.is("ClassDef");
  if (!binder.parent->is("Assign") || binder.parent->children.size() != 2 ||
      binder.name.starts_with("__") || uses_compiler(*binder.parent))
    return false;
  bool harmless = true;
  binder.parent->walk([&](const Syntax& node) {
    const Syntax* callee = node.is("Call") ? node.root() : nullptr;
    if (callee == nullptr) return;
    harmless &= std::ranges::all_of(binders(callee->name), [](const Syntax* maker) {
      return maker->is("alias") || maker->is("ClassDef");
    });
  });
  return harmless;
}

void Edit::forget(const Syntax& node, const std::vector<const Syntax*>& kept) {
  if (kept_.contains(&node) || std::ranges::count(kept, &node) > 0 || !gone_.insert(&node).second)
    return;
  if (binds_variable(node)) unbound_.insert(node.name);
  if (node.is("Name") && !node.binds) to_check_.push_back(node.name);
  for (const Syntax* child : node.children) forget(*child, kept);
}

Edit& Edit::replace(const Syntax& node, std::string text, const std::vector<const Syntax*>& kept) {
  forget(node, kept);
  return replace_span(node.start, node.end, std::move(text));
}

Edit& Edit::replace(const Syntax& node, const Syntax& inner) {
  return replace(node, as_operand(tree_, inner), {&inner});
}

Edit& Edit::replace_span(std::size_t start, std::size_t end, std::string text) {
  changes_.push_back({start, end, std::move(text)});
  return *this;
}

Edit& Edit::remove(const Syntax& node) {
  forget(node, {});
  removed_.insert(&node);
  const auto is_removed = [&](const Syntax* alias) { return removed_.contains(alias); };
  if (node.is("alias") && std::ranges::all_of(node.parent->children, is_removed))
    remove(*node.parent);
  return *this;
}

Edit& Edit::keep(const Syntax& node) {
  kept_.insert(&node);
  return *this;
}

Edit& Edit::remove_if_unread(const std::string& name) {
  to_check_.push_back(name);
  return *this;
}

void Edit::drop_if_dead(const std::string& name) {
  const auto& binders = names_.binders(name);
  const bool is_own = std::ranges::none_of(binders, [&](const Syntax* binder) {
    return !binder->is("Name") || !names_.only_defines(*binder);
  });
  const auto needs_it = [&](const Syntax* read) {
    const auto is_within = [&](const Syntax* binder) { return binder->holds(*read); };
    return !gone_.contains(read) && !(is_own && is_only_set_up(*read)) &&
           std::ranges::none_of(binders, is_within);
  };
  if (binders.empty() || std::ranges::any_of(names_.reads(name), needs_it)) return;
  for (const Syntax* binder : binders) {
    if (!gone_.contains(binder) && names_.only_defines(*binder))
      remove(binder->is("Name") ? *binder->parent : *binder);
  }
  for (const Syntax* read : names_.reads(name)) {
    if (!gone_.contains(read) && is_own) remove(read->statement());
  }
}

std::vector<Edit::Change> Edit::removals() const {
  std::vector<Change> changes;
  std::set<std::pair<const Syntax*, std::string>> done;
  for (const Syntax* node : removed_) {
    if (!done.emplace(node->parent, node->field).second) continue;
    const auto items = fellows_of(*node);
    const auto last_kept = std::find_if(
        items.rbegin(), items.rend(), [&](const Syntax* item) { return !removed_.contains(item); });
    for (std::size_t i = 0; i < items.size(); ++i) {
      const Syntax& item = *items[i];
      if (!removed_.contains(&item)) continue;
      const bool none_kept = last_kept == items.rend();
      if (item.is_statement() && none_kept && i == 0) {
        changes.push_back({item.start, item.end, "pass"});
      } else if (item.is_statement() || item.field == "decorator_list") {
        changes.push_back({line_start(tree_, item), item.end + 1, ""});
      } else if (!none_kept && item.start < (*last_kept)->start) {
        changes.push_back({item.start, items[i + 1]->start, ""});
      } else {
        changes.push_back({i == 0 ? item.start : items[i - 1]->end, item.end, ""});
      }
    }
  }
  return changes;
}

std::string Edit::applied(std::size_t start, std::size_t end) const {
  auto changes = removals();
  changes.insert(changes.end(), changes_.begin(), changes_.end());
  std::ranges::stable_sort(changes, [](const Change& a, const Change& b) {
    return std::pair(a.start, b.end) < std::pair(b.start, a.end);
  });
  std::string text;
  for (const Change& change : changes) {
    if (change.start < start || change.end > end) continue;
    text.append(tree_.text, start, change.start - start).append(change.text);
    start = change.end;
  }
  return text.append(tree_.text, start, end - start);
}

std::string Edit::text_of(const Syntax& node) const { return applied(node.start, node.end); }

std::optional<std::string> Edit::result() {
  while (!to_check_.empty()) {
    const auto names = std::exchange(to_check_, {});
    for (const auto& name : std::set(names.begin(), names.end())) drop_if_dead(name);
  }
  const auto stays = [&](const Syntax* node) { return !gone_.contains(node); };
  for (const auto& name : unbound_) {
    const auto& binders = names_.binders(name);
    if (!binders.empty() && std::ranges::none_of(binders, stays) &&
        std::ranges::any_of(names_.reads(name), stays))
      return std::nullopt;
  }
  auto text = applied(0, tree_.text.size());
  return text == tree_.text ? std::nullopt : std::optional(std::move(text));
}

bool uses_compiler(const Syntax& node) {
  return node.mentions({"compile", "compiler", "optimize", "export", "aoti_compile_and_package"});
}

std::string as_operand(const Tree& tree, const Syntax& node) {
  const std::string text(tree.text_of(node));
  const bool whole = one_of(node.type, {"Name", "Call", "Attribute", "Subscript", "List", "Dict"});
  return whole ? text : "(" + text + ")";
}

std::string moved_to(const Tree& tree, const Syntax& at, const Syntax& first, std::string text) {
  const auto margin = [&](const Syntax& node) {
    return "\n" + std::string(node.start - line_start(tree, node), ' ');
  };
  return replace_all(std::move(text), margin(first), margin(at));
}

}  // namespace fxr
