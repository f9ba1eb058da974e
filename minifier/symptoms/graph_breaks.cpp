#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"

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
           .files = {{place.file, file.with_guard(statement, "not torch.compiler.is_compiling()")}},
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

Fixes fixes_for_break(const Occurrence& occurrence, const Locations& locations) {
  Fixes all = settings();
  const Frame* own = users_frame(occurrence.stack);
  if (own == nullptr) return all;
  each_statement(
      {{fs::weakly_canonical(own->file), static_cast<std::size_t>(own->line)}}, locations,
      [&](const Place& place, const SourceFile& file, const Syntax& statement) {
        std::ranges::move(without_branch(place, file, statement), std::back_inserter(all));
        add_without_numbers(place, file, statement, all);
        if (only_logs(statement, file)) all.push_back(without_log(place, file, statement));
      });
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
