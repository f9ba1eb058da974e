#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {
namespace {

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
    changes.push_back({.what = fmt::format("copy {} after {}", what, short_name(place)),
                       .cost = "one copy at each call",
                       .files = {{place.file, file.with_after(statement, added)}},
                       .kind = "copy the result of the compiled call",
                       .risk = Amendment::Risk::CopiesValue,
                       .reaches_call = false});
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
    const auto copy = file.text_of(*argument) + ".clone(memory_format=torch.contiguous_format)";
    changes.push_back(
        {.what = fmt::format("pass a copy of {} at {}", file.text_of(*argument), short_name(place)),
         .cost = "one copy at each call",
         .files = {{place.file, file.replacing({{argument, copy}})}},
         .kind = "pass a copy of one argument",
         .risk = Amendment::Risk::CopiesArgument,
         .reaches_call = false});
  }
}

}  // namespace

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
               {{place.file, file.replacing({{value, file.bracketed(*value) + "." + method}})}},
               place,
               "add " + method + " to one value",
               Amendment::Risk::CopiesValue});
      });
  return importing_torch(std::move(changes), locations);
}

Amendments mark_steps(const Locations& locations) {
  Amendments changes;
  each_statement(locations.cuda_graphs ? locations.calls : std::vector<Place>{}, locations,
                 [&](const Place& place, const SourceFile& file, const Syntax& statement) {
                   // A mark that runs only once keeps every later output alive.
                   const Syntax* first = &statement;
                   while (first->parent != nullptr &&
                          !one_of(first->parent->type, {"For", "While", "FunctionDef"}))
                     first = first->parent;
                   if (first->parent == nullptr || first->parent->is("FunctionDef")) return;
                   const auto marked =
                       file.with_before(*first->parent->first("body"),
                                        {"torch.compiler.cudagraph_mark_step_begin()"});
                   changes.push_back(
                       {.what = "mark a step in each round of the loop around " + short_name(place),
                        .cost = "none",
                        .files = {{place.file, marked}},
                        .kind = "call torch.compiler.cudagraph_mark_step_begin() before each step",
                        .reaches_call = false});
                 });
  return importing_torch(std::move(changes), locations);
}

}  // namespace fxr
