#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"
#include "minifier/workaround/libraries.hpp"

namespace fxr {
namespace {

ScriptCheck check_for_break(const Occurrence& /*occurrence*/) {
  // A break at a branch is never moved from the second counter to the first.
  return {.epilogue =
              "from torch._dynamo.utils import counters\n"
              "breaks = counters['graph_break'] + counters['unimplemented']\n"
              "assert not breaks, max(breaks)\n"};
}

std::string cause_of_break(const Occurrence& occurrence, const Locations& /*locations*/) {
  const Frame& last = occurrence.stack.back();
  const auto inside = last == occurrence.place()
                          ? ""
                          : fmt::format(" at {}:{}: {}", last.file, last.line, last.code);
  return fmt::format("The graph breaks{}{}{}.", inside, inside.empty() ? ": " : "\n  ",
                     occurrence.reason);
}

Fix importing(const std::string& module, Fix fix) {
  fix.change.opening.insert(fix.change.opening.begin(), "import " + module);
  return fix;
}

Fixes settings() {
  const std::string scalars = "capture_scalar_outputs = True";
  const std::string shapes = "capture_dynamic_output_shape_ops = True";
  const std::string later = "come at the end of the call, with the values that tensors have then";
  Fix ignoring =
      importing("logging", dynamo_setting({"ignore_logging_functions.update([logging.Logger.debug, "
                                           "logging.Logger.info, logging.Logger.warning])"},
                                          "what compiled code logs is lost, but for errors"));
  ignoring.loses = true;
  return {dynamo_setting({scalars}, "`item()` and `tolist()` are traced"),
          dynamo_setting({shapes}, "sizes that depend on data are traced"),
          dynamo_setting({scalars, shapes}, "numbers and sizes that depend on data are traced"),
          dynamo_setting({"allow_rnn = True"}, "an RNN is traced step by step"),
          dynamo_setting({"trace_autograd_ops = True"}, "a backward pass inside is traced"),
          dynamo_setting({"reorderable_logging_functions.add(print)"}, "prints " + later),
          importing("warnings", dynamo_setting({"reorderable_logging_functions.add(warnings.warn)"},
                                               "warnings " + later)),
          ignoring};
}

Fix without_log(const Place& place, const SourceFile& file, const Syntax& statement) {
  return {{.what = "skip the output at " + short_name(place) + " in compiled code",
           .cost = "that output is lost",
           .files = {{place.file, file.with_guard(statement, "not torch.compiler.is_compiling()",
                                                  !is_users_file(place.file))}},
           .kind = "skip some output in compiled code"},
          true};
}

/// `x * y.item()` needs no number of Python's.
void add_without_numbers(const Place& place, const SourceFile& file, const Syntax& statement,
                         Fixes& fixes) {
  std::vector<std::pair<const Syntax*, std::string>> edits;
  statement.walk([&](const Syntax& node) {
    const Syntax* method = node.is("Call") && node.parent->is("BinOp") ? node.children[0] : nullptr;
    if (method != nullptr && method->is("Attribute") && one_of(method->name, {"item", "tolist"}) &&
        &node.statement() == &statement && (edits.empty() || !edits.back().first->holds(node)))
      edits.emplace_back(&node, file.bracketed(*method->children[0]) + ".detach()");
  });
  if (edits.empty()) return;
  fixes.push_back({{.what = "keep the number at " + short_name(place) + " in its tensor",
                    .cost = "none",
                    .files = {{place.file, file.replacing(edits)}},
                    .kind = "keep a number in its tensor"}});
}

/// Dynamo keeps an `assert` of one condition on data in the graph, but not one of several.
void add_single_asserts(const Place& place, const SourceFile& file, const Syntax& statement,
                        Fixes& fixes) {
  const Syntax* test = statement.is("Assert") ? statement.first("test") : nullptr;
  if (test == nullptr || operation_of(*test, file.tree()) != "and") return;
  const Syntax* message = statement.first("msg");
  std::vector<std::string> asserts;
  for (const Syntax* operand : test->children)
    asserts.push_back("assert " + file.bracketed(*operand) +
                      (message == nullptr ? "" : ", " + file.bracketed(*message)));
  fixes.push_back(
      {{.what = "split the assert at " + short_name(place),
        .cost = "an assert in a graph raises a RuntimeError, or on a GPU ends the process",
        .files = {{place.file, file.replacing({{&statement, join(asserts, "; ")}})}},
        .kind = "split an assert"},
       true});
}

/// Dynamo traces no autograd.Function that is given one tensor twice.
void add_distinct_arguments(const Place& place, const SourceFile& file, const Syntax& statement,
                            Fixes& fixes) {
  std::vector<std::pair<const Syntax*, std::string>> edits;
  statement.walk([&](const Syntax& node) {
    if (operation_of(node, file.tree()) != "apply" || &node.statement() != &statement) return;
    std::set<std::string> seen;
    for (const Syntax* argument : node.all({"args"})) {
      if (const auto name = argument->dotted(); !name.empty() && !seen.insert(name).second)
        edits.emplace_back(argument, fmt::format("{0} if {0} is None else {0}.view_as({0})", name));
    }
  });
  if (edits.empty()) return;
  fixes.push_back({{.what = "pass a view of the repeated argument at " + short_name(place),
                    .cost = "none",
                    .files = {{place.file, file.replacing(edits)}},
                    .kind = "pass a view of a repeated argument"}});
}

Fixes rewrites_at(const Frame& frame, const Locations& locations) {
  const Place place{fs::weakly_canonical(frame.file), static_cast<std::size_t>(frame.line)};
  const SourceFile* file = locations.files.find(place.file);
  const Syntax* statement = file == nullptr ? nullptr : file->statement_at(place.line);
  if (statement == nullptr) return {};
  Fixes all = without_branch(place, *file, *statement);
  for (const auto add : {add_without_numbers, add_single_asserts, add_distinct_arguments})
    add(place, *file, *statement, all);
  if (only_logs(*statement, *file)) all.push_back(without_log(place, *file, *statement));
  if (is_users_file(place.file)) return all;
  if (!library_function_at(place, *file)) return {};
  const auto moves_lines = [&](Fix::Files& files) {
    const auto text = on_same_lines(file->tree().text, files.at(place.file));
    files[place.file] = text.value_or("");
    return !text;
  };
  Fixes kept;
  for (Fix& fix : all) {
    auto& other = fix.other_branch;
    if (!moves_lines(fix.change.files) &&
        !(other && (moves_lines(other->before) || moves_lines(other->after))))
      kept.push_back(std::move(fix));
  }
  return kept;
}

Fixes fixes_for_break(const Occurrence& occurrence, const Locations& locations) {
  Fixes all = settings();
  const Frame& innermost = occurrence.outside_torch();
  const Frame* own = users_frame(occurrence.stack);
  if (path_in_torch(innermost.file).empty())
    std::ranges::move(rewrites_at(innermost, locations), std::back_inserter(all));
  if (own != nullptr && own != &innermost)
    std::ranges::move(rewrites_at(*own, locations), std::back_inserter(all));
  return all;
}

}  // namespace

bool only_logs(const Syntax& statement, const SourceFile& file) {
  if (statement.is("If"))
    return statement.first("orelse") == nullptr &&
           std::ranges::all_of(statement.all({"body"}),
                               [&](const Syntax* inner) { return only_logs(*inner, file); });
  const Syntax* call = statement.is("Expr") ? statement.first("value") : nullptr;
  if (call == nullptr || !call->is("Call")) return false;
  const Syntax& callee = *call->first("func");
  return one_of(file.meaning_of(callee), {"print", "warnings.warn"}) ||
         (callee.is("Attribute") &&
          one_of(callee.name, {"debug", "info", "warning", "warning_once"}));
}

const Symptom kGraphBreaks{.name = "graph-breaks",
                           .noun = "graph break",
                           .check = check_for_break,
                           .cause = cause_of_break,
                           .fixes = fixes_for_break};

}  // namespace fxr
