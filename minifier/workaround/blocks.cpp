#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"
#include "minifier/workaround/libraries.hpp"

namespace fxr {
namespace {

using Block = std::vector<const Syntax*>;

/// Whether every way through the block comes to a statement that passes `test`, or raises.
bool always_reaches(const Block& block, const std::function<bool(const Syntax&)>& test) {
  return std::ranges::any_of(block, [&](const Syntax* statement) {
    const auto in = [&](std::string_view field) {
      return always_reaches(statement->all({field}), test);
    };
    if (statement->is("If")) return in("body") && in("orelse");
    if (statement->is("With")) return in("body");
    if (!statement->is("Try")) return statement->is("Raise") || test(*statement);
    return (in("body") || in("orelse")) &&
           std::ranges::all_of(statement->all({"handlers"}), [&](const Syntax* handler) {
             return always_reaches(handler->all({"body"}), test);
           });
  });
}

bool assigns(const Syntax& statement, const std::string& name) {
  return one_of(statement.type, {"Assign", "AnnAssign", "AugAssign"}) &&
         statement.has([&](const Syntax& node) { return node.binds && node.name == name; });
}

/// The statement of a function's own body that holds this one.
const Syntax& outermost(const Syntax& statement) {
  const Syntax* at = &statement;
  while (at->parent != &statement.scope()) at = at->parent;
  return *at;
}

/// The variables that a block gets from its function, and those that it must give back.
struct Variables {
  std::vector<std::string> in;
  std::vector<std::string> out;
};

/// Nothing if one of them may have no value.
std::optional<Variables> variables_of(const Syntax& block) {
  const Syntax& function = block.scope();
  std::set<std::string> bound;
  block.walk([&](const Syntax& node) {
    if (node.binds && node.is("Name")) bound.insert(node.name);
  });
  Block before = function.all({"body"});
  before.erase(std::ranges::find(before, &block), before.end());
  Variables variables;
  for (const auto& name : bound) {
    const auto named = [&](const auto& test) {
      return function.has([&](const Syntax& node) { return node.name == name && test(node); });
    };
    const auto sets = [&](const Syntax& statement) { return assigns(statement, name); };
    const bool may_be_set =
        named([&](const Syntax& node) { return node.binds && node.start < block.start; });
    const bool is_set = always_reaches(before, sets) || named([&](const Syntax& node) {
                          return node.is("arg") && node.parent == &function;
                        });
    const bool is_used =
        named([&](const Syntax& node) { return node.is("Name") && node.start >= block.end; });
    if (!is_set && (may_be_set || (is_used && !always_reaches({&block}, sets))))
      return std::nullopt;
    if (is_set) variables.in.push_back(name);
    if (is_used) variables.out.push_back(name);
  }
  return variables;
}

/// The file with a compound statement moved into a function that is not compiled.
std::optional<std::string> with_block_outside(const Syntax& block, const SourceFile& file) {
  const bool cannot_move = block.scope().has([&](const Syntax& node) {
    const bool is_long_text =
        one_of(node.type, {"Constant", "JoinedStr"}) && contains(file.text_of(node), "\n");
    return one_of(node.type, {"Global", "Nonlocal"}) || node.name == "uncompiled" ||
           (block.holds(node) && (one_of(node.type, {"Yield", "YieldFrom", "Await", "Delete"}) ||
                                  node.name == "super" || is_long_text));
  });
  const auto is_return = [](const Syntax& node) { return node.is("Return"); };
  const bool returns = block.has(is_return);
  const auto variables = variables_of(block);
  if (cannot_move || !variables || (returns && !always_reaches({&block}, is_return)))
    return std::nullopt;
  const auto passed = join(variables->in, ", ");
  const auto given = returns ? "" : join(variables->out, ", ");
  const std::string call = returns ? "return " : given.empty() ? "" : given + " = ";
  return file.with_nested(block, {"@torch.compiler.disable", "def uncompiled(" + passed + "):"},
                          given.empty() ? "" : "return " + given,
                          call + "uncompiled(" + passed + ")");
}

void disable_library_function(const Place& place, const Locations& locations, Amendments& changes) {
  const SourceFile* library = locations.files.find(place.file);
  const auto function = library == nullptr ? std::nullopt : library_function_at(place, *library);
  if (!function) return;
  const std::string& name = function->name;
  for (Amendment& change :
       opening_with("run " + name + " outside the graph", "that function runs in eager mode",
                    {"import " + function->module, "import torch",
                     fmt::format("{0} = torch.compiler.disable({0})", name)},
                    locations)) {
    change.guilty = place;
    change.kind = "run one function of a library outside the graph";
    changes.push_back(std::move(change));
  }
}

}  // namespace

Amendments leave_with_block(const Locations& locations) {
  Amendments changes;
  std::set<const Syntax*> seen;
  each_statement(locations.guilty, locations,
                 [&](const Place& place, const SourceFile& file, const Syntax& statement) {
                   const Syntax& function = statement.scope();
                   if (!function.is("FunctionDef")) return;
                   const auto add = [&](std::string what, std::string kind, std::string cost,
                                        std::string text) {
                     changes.push_back({std::move(what),
                                        std::move(cost),
                                        {{place.file, std::move(text)}},
                                        place,
                                        std::move(kind)});
                   };
                   const Syntax& block = outermost(statement);
                   const bool is_all = function.all({"body"}).size() == 1 &&
                                       function.first("decorator_list") == nullptr;
                   if (one_of(block.type, {"Try", "With", "For", "While"}) && !is_all &&
                       seen.insert(&block).second) {
                     if (auto text = with_block_outside(block, file))
                       add(fmt::format("run the `{}` around {} outside the graph",
                                       lower(block.type), short_name(place)),
                           "run one block outside the graph", "that block runs in eager mode",
                           std::move(*text));
                   }
                   add("break the graph before " + short_name(place),
                       "break the graph before one line", "nothing is fused across that line",
                       file.with_before(statement, {"torch._dynamo.graph_break()"}));
                   if (seen.insert(&function).second && function.first("decorator_list") == nullptr)
                     add("run " + function.name + "() outside the graph",
                         "run one function outside the graph", "that function runs in eager mode",
                         file.with_before(function, {"@torch.compiler.disable"}));
                 });
  changes = importing_torch(std::move(changes), locations);
  for (const Place& place : locations.guilty) {
    if (!is_users_file(place.file)) disable_library_function(place, locations, changes);
  }
  return changes;
}

}  // namespace fxr
