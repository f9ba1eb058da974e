#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMostSuspects = 3;

/// Whether it means the same inside a lambda.
bool is_movable(const Syntax& node) {
  return !one_of(node.type, {"Name", "Constant", "Starred", "GeneratorExp", "Lambda"}) &&
         !node.has([](const Syntax& part) {
           return one_of(part.type, {"Yield", "YieldFrom", "Await", "NamedExpr"}) ||
                  part.name == "super";
         });
}

/// Whether it runs as part of a function, and not as that is defined. A graph cannot break inside a
/// `try`, so there Dynamo would give up the whole function.
bool can_break_at(const Syntax& node) {
  for (const Syntax* at = &node; at->parent != nullptr; at = at->parent) {
    if (one_of(at->parent->type, {"JoinedStr", "Try"})) return false;
    if (one_of(at->parent->type, {"FunctionDef", "Lambda"})) return at->field == "body";
  }
  return false;
}

/// The parts of a statement that could run outside the graph: those that do what the repro does,
/// the smallest first, then each item of its value, and then all of that.
std::vector<const Syntax*> movable_parts(const Syntax& statement, const SourceFile& file,
                                         const Locations& locations) {
  std::vector<const Syntax*> parts;
  statement.walk([&](const Syntax& node) {
    if (&node.statement() == &statement &&
        locations.suspects.contains(operation_of(node, file.tree())))
      parts.push_back(&node);
  });
  const auto cannot_move = [](const Syntax* part) {
    return part->binds || !is_movable(*part) || !can_break_at(*part);
  };
  std::erase_if(parts, cannot_move);
  std::ranges::stable_sort(parts, {}, [](const Syntax* part) { return part->end - part->start; });
  parts.resize(std::min(parts.size(), kMostSuspects));

  std::vector<const Syntax*> wider;
  if (const Syntax* value = statement.first("value")) {
    // Where `a(b(c))` is guilty, it is mostly through one of the inner calls.
    const auto inner = value->all({"elts", "args"});
    if (value->is("Tuple") || inner.size() == 1) wider.assign(inner.rbegin(), inner.rend());
    wider.push_back(value);
  }
  if (const Syntax* test = statement.is("If") ? statement.first("test") : nullptr)
    wider.push_back(test);
  // A lambda is mostly all that is compiled, so only its operands can leave the graph.
  statement.walk([&](const Syntax& node) {
    if (node.is("Lambda") && &node.statement() == &statement)
      std::ranges::copy(node.first("body")->all({"left", "right", "args"}),
                        std::back_inserter(wider));
  });
  for (const Syntax* part : wider) {
    if (!cannot_move(part)) add_once(parts, part);
  }
  return parts;
}

std::string on_one_line(const std::string& code) {
  std::string text;
  for (const auto line : lines(code))
    text.append(trim(line)).append(line.ends_with(',') ? " " : "");
  return text;
}

}  // namespace

Amendments leave_with_expression(const Locations& locations) {
  Amendments changes;
  each_statement(
      locations.guilty, locations,
      [&](const Place& place, const SourceFile& file, const Syntax& statement) {
        const auto add = [&](std::string_view verb, const std::string& code, std::string cost,
                             std::string text) {
          changes.push_back({fmt::format("{} {} at {} outside the graph", verb,
                                         shorten(on_one_line(code), 60), short_name(place)),
                             std::move(cost),
                             {{place.file, std::move(text)}},
                             place,
                             "run one expression outside the graph"});
        };
        for (const Syntax* part : movable_parts(statement, file, locations)) {
          // The arguments may be most of the graph.
          if (part->is("Call") &&
              std::ranges::any_of(part->all({"args", "keywords"}), &Syntax::has_call)) {
            const auto callee = file.text_of(*part->children[0]);
            add("call", callee, "that call runs in eager mode",
                file.replacing({{part->children[0], "torch.compiler.disable(" + callee + ")"}}));
          }
          const auto code = part->is("Tuple") ? file.bracketed(*part) : file.text_of(*part);
          add("run", code, "that expression runs in eager mode",
              file.replacing({{part, "torch.compiler.disable(lambda: " + code + ")()"}}));
        }
      });
  return importing_torch(std::move(changes), locations);
}

}  // namespace fxr
