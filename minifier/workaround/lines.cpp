#include <fmt/format.h>

#include <set>

#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {
namespace {

/// Calls `visit` with the statement at each of these places that is the user's, once for each.
void each_statement(
    const std::vector<Place>& places, const Locations& locations,
    const std::function<void(const Place&, const SourceFile&, const Syntax&)>& visit) {
  std::set<const Syntax*> seen;
  for (const Place& place : places) {
    const SourceFile* file = is_users_file(place.file) ? locations.files.find(place.file) : nullptr;
    const Syntax* statement = file == nullptr ? nullptr : file->statement_at(place.line);
    if (statement != nullptr && seen.insert(statement).second) visit(place, *file, *statement);
  }
}

/// What a simple statement computes, if it means the same inside a lambda.
const Syntax* movable_value(const Syntax& statement) {
  const Syntax* value = statement.first("value");
  bool movable = value != nullptr && !value->is("Name") && !value->is("Constant");
  statement.walk([&](const Syntax& node) {
    movable &=
        !one_of(node.type, {"Yield", "YieldFrom", "Await", "NamedExpr"}) && node.name != "super";
  });
  return movable ? value : nullptr;
}

/// The parts of a statement that could run outside the graph: each item of a tuple, then all.
std::vector<const Syntax*> movable_parts(const Syntax& statement) {
  const Syntax* value = movable_value(statement);
  if (value == nullptr) return {};
  auto parts = value->is("Tuple") ? value->all({"elts"}) : std::vector<const Syntax*>{};
  std::erase_if(parts, [](const Syntax* part) {
    return one_of(part->type, {"Name", "Constant", "Starred"});
  });
  std::ranges::reverse(parts);
  // Where `a(b(c))` is guilty, it is mostly through one of the inner calls.
  const auto inner = value->is("Call") ? value->all({"args"}) : std::vector<const Syntax*>{};
  if (inner.size() == 1 && !one_of(inner[0]->type, {"Name", "Constant", "Starred", "GeneratorExp"}))
    parts.push_back(inner[0]);
  parts.push_back(value);
  return parts;
}

std::string bracketed(const Syntax& node, const SourceFile& file) {
  const auto text = file.text_of(node);
  return one_of(node.type, {"Name", "Call", "Attribute", "Subscript"}) ? text : "(" + text + ")";
}

/// `pkg.mod` for `.../site-packages/pkg/mod.py`.
std::string module_of(const fs::path& file) {
  const auto at = file.native().rfind("-packages/");
  if (at == std::string::npos) return "";
  auto name = file.native().substr(file.native().find('/', at) + 1);
  name = replace_all(replace_all(name.substr(0, name.size() - 3), "/__init__", ""), "/", ".");
  return std::ranges::all_of(split(name, '.'), is_identifier) ? name : "";
}

/// A library is never edited, so its function is replaced from the user's script.
void disable_library_function(const Place& place, const Locations& locations, Amendments& changes) {
  const auto module = module_of(place.file);
  const SourceFile* library = module.empty() ? nullptr : locations.files.find(place.file);
  const SourceFile* script = locations.files.find(locations.script);
  const Syntax* statement = library == nullptr ? nullptr : library->statement_at(place.line);
  if (script == nullptr || statement == nullptr) return;
  std::string name;
  for (const Syntax* scope = &statement->scope(); scope->parent != nullptr; scope = &scope->scope())
    name = "." + scope->name + (scope->is("ClassDef") ? name : "");
  if (name.empty()) return;
  name = module + name;
  changes.push_back(
      {"run " + name + " outside the graph",
       "that function runs in eager mode",
       {{locations.script,
         script->with_opening(
             {"import " + module, fmt::format("{0} = torch.compiler.disable({0})", name)})}},
       place});
}

/// The names that a statement assigns to.
std::vector<std::string> assigned_names(const Syntax& statement) {
  std::vector<std::string> names;
  for (const Syntax* target : statement.all({"targets"})) {
    for (const Syntax* part : target->is("Name") ? std::vector{target} : target->all({"elts"})) {
      if (part->is("Name") && part->name != "_") names.push_back(part->name);
    }
  }
  return names;
}

void copy_results(const Place& place, const SourceFile& file, const Syntax& statement,
                  Amendments& changes) {
  const auto names = assigned_names(statement);
  const auto add = [&](const std::string& what, const std::vector<std::string>& added) {
    changes.push_back({fmt::format("copy {} after {}", what, short_name(place)),
                       "one copy at each call",
                       {{place.file, file.with_after(statement, added)}}});
  };
  std::vector<std::string> clones;
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    clones.insert(clones.begin(), fmt::format("{0} = {0}.clone()", *name));
    add(*name, {clones[0]});
  }
  if (names.size() > 1) add(join(names, " and "), clones);
  if (names.size() == 1)
    add("all of " + names[0], {"import copy", fmt::format("{0} = copy.deepcopy({0})", names[0])});
}

void copy_arguments(const Place& place, const SourceFile& file, const Syntax& statement,
                    Amendments& changes) {
  const Syntax* call = statement.first("value");
  if (call == nullptr || !call->is("Call")) return;
  for (const Syntax* argument : call->all({"args"})) {
    if (!one_of(argument->type, {"Name", "Attribute", "Subscript"})) continue;
    changes.push_back(
        {fmt::format("pass a copy of {} at {}", file.text_of(*argument), short_name(place)),
         "one copy at each call",
         {{place.file,
           file.replacing({{argument, file.text_of(*argument) +
                                          ".clone(memory_format=torch.contiguous_format)"}})}}});
  }
}

/// Inserted code names torch, which a file may have imported only parts of.
void import_torch(Amendments& changes, const Locations& locations) {
  for (Amendment& change : changes) {
    for (auto& [path, text] : change.files) {
      const SourceFile& file = *locations.files.find(path);
      const auto binds_torch = [](const Syntax& node) {
        return node.is("alias") && node.name == "torch" && node.scope().parent == nullptr;
      };
      if (std::ranges::any_of(file.tree().nodes, binds_torch)) continue;
      // The imports come before any other change, so the offset holds in the changed text.
      const auto opened = file.with_opening({"import torch"});
      const auto at = static_cast<std::size_t>(std::ranges::mismatch(opened, file.tree().text).in1 -
                                               opened.begin());
      text.insert(at, opened.substr(at, opened.size() - file.tree().text.size()));
    }
  }
}

}  // namespace

std::string short_name(const Place& place) {
  return fmt::format("{}:{}", place.file.filename().native(), place.line);
}

Amendments leave_the_graph(const Locations& locations) {
  if (locations.fullgraph) return {};
  Amendments changes;
  Amendments coarser;
  std::set<const Syntax*> functions;
  each_statement(
      locations.guilty, locations,
      [&](const Place& place, const SourceFile& file, const Syntax& statement) {
        const Syntax& function = statement.scope();
        if (!function.is("FunctionDef")) return;
        const auto add = [&](Amendments& to, std::string what, std::string cost, std::string text) {
          to.push_back({std::move(what), std::move(cost), {{place.file, std::move(text)}}, place});
        };
        const Syntax* call = movable_value(statement);
        // The arguments may be most of the graph.
        if (call != nullptr && call->is("Call") &&
            std::ranges::any_of(call->all({"args", "keywords"}), &Syntax::has_call)) {
          const auto callee = file.text_of(*call->children[0]);
          add(changes,
              fmt::format("call {} at {} outside the graph", shorten(first_line(callee), 60),
                          short_name(place)),
              "that call runs in eager mode",
              file.replacing({{call->children[0], "torch.compiler.disable(" + callee + ")"}}));
        }
        for (const Syntax* part : movable_parts(statement)) {
          const auto code = part->is("Tuple") ? bracketed(*part, file) : file.text_of(*part);
          add(changes,
              fmt::format("run {} at {} outside the graph", shorten(first_line(code), 60),
                          short_name(place)),
              "that expression runs in eager mode",
              file.replacing({{part, "torch.compiler.disable(lambda: " + code + ")()"}}));
        }
        add(coarser, "break the graph before " + short_name(place),
            "nothing is fused across that line",
            file.with_before(statement, {"torch._dynamo.graph_break()"}));
        if (functions.insert(&function).second && function.first("decorator_list") == nullptr)
          add(coarser, "run " + function.name + "() outside the graph",
              "that function runs in eager mode",
              file.with_before(function, {"@torch.compiler.disable"}));
      });
  for (const Place& place : locations.guilty) {
    if (!is_users_file(place.file)) disable_library_function(place, locations, coarser);
  }
  changes.insert(changes.end(), coarser.begin(), coarser.end());
  import_torch(changes, locations);
  return changes;
}

Amendments copy_tensors(const Locations& locations) {
  Amendments changes;
  each_statement(locations.calls, locations,
                 [&](const Place& place, const SourceFile& file, const Syntax& statement) {
                   if (locations.cuda_graphs) copy_results(place, file, statement, changes);
                   copy_arguments(place, file, statement, changes);
                 });
  each_statement(
      locations.guilty, locations,
      [&](const Place& place, const SourceFile& file, const Syntax& statement) {
        const Syntax* value = statement.is("Assign") ? statement.first("value") : nullptr;
        if (value == nullptr || value->is("Tuple") || !statement.scope().is("FunctionDef")) return;
        for (const std::string method : {"contiguous()", "clone()"})
          changes.push_back(
              {fmt::format("add {} at {}", method, short_name(place)),
               "at most one copy",
               {{place.file, file.replacing({{value, bracketed(*value, file) + "." + method}})}},
               place});
      });
  import_torch(changes, locations);
  return changes;
}

Amendments mark_steps(const Locations& locations) {
  Amendments changes;
  each_statement(
      locations.cuda_graphs ? locations.calls : std::vector<Place>{}, locations,
      [&](const Place& place, const SourceFile& file, const Syntax& statement) {
        // A mark that runs only once keeps every later output alive.
        const Syntax* first = &statement;
        while (first->parent != nullptr &&
               !one_of(first->parent->type, {"For", "While", "FunctionDef"}))
          first = first->parent;
        if (first->parent == nullptr || first->parent->is("FunctionDef")) return;
        changes.push_back(
            {"mark a step in each round of the loop around " + short_name(place),
             "none",
             {{place.file, file.with_before(*first->parent->first("body"),
                                            {"torch.compiler.cudagraph_mark_step_begin()"})}}});
      });
  import_torch(changes, locations);
  return changes;
}

}  // namespace fxr
