#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"

/// Rewrites a branch on data as an expression that a graph can hold.
namespace fxr {
namespace {

/// A choice between two values. `head` and one of them take the place of the text up to `end`.
struct Choice {
  const Syntax* whole;
  const Syntax* then;
  const Syntax* otherwise;
  std::string head{};
  std::size_t end = whole->end;
};

std::optional<Choice> choice_in(const Syntax& branch, const SourceFile& file) {
  const auto body = branch.all({"body"});
  const auto orelse = branch.all({"orelse"});
  if (branch.is("IfExp")) return Choice{&branch, body[0], orelse[0]};
  if (body.size() != 1 || orelse.size() > 1) return std::nullopt;
  const auto block = branch.parent->all({branch.field});
  const auto next = std::ranges::find(block, &branch) + 1;
  const Syntax* other = !orelse.empty() ? orelse[0] : nullptr;
  const Syntax* value = body[0]->first("value");
  if (body[0]->is("Return")) {
    if (other == nullptr && next != block.end()) other = *next;
    if (value == nullptr || other == nullptr || !other->is("Return") || other->children.empty())
      return std::nullopt;
    return Choice{&branch, value, other->children[0], "return ", other->end};
  }
  const auto target_of = [&](const Syntax& statement) {
    const bool is_plain = statement.is("Assign") && statement.children.size() == 2;
    return is_plain ? statement.children[0]->dotted() : "";
  };
  const auto target = target_of(*body[0]);
  if (target.empty() || (other != nullptr && target_of(*other) != target)) return std::nullopt;
  return Choice{&branch, value, other != nullptr ? other->first("value") : body[0]->children[0],
                file.text_of(*body[0]->children[0]) + " = "};
}

/// Whether it has no effect, and a finite gradient wherever its tensors are finite. torch.where
/// computes both sides, and an infinity on the side that it drops would still make a NaN.
bool is_harmless(const Syntax& node, const Tree& tree) {
  if (node.is("Constant") || !node.dotted().empty()) return true;
  const auto all_are = [&](const std::vector<const Syntax*>& parts) {
    return std::ranges::all_of(parts, [&](const Syntax* part) { return is_harmless(*part, tree); });
  };
  const auto operation = operation_of(node, tree);
  if (node.is("Call"))
    return one_of(operation,
                  {"clamp", "clip", "clamp_min", "clamp_max", "nan_to_num", "relu", "abs", "tanh",
                   "sigmoid", "zeros_like", "ones_like", "full_like", "finfo"}) &&
           all_are(node.first("func")->children) && all_are(node.all({"args", "keywords"}));
  const auto is_number = [&](const char* side) {
    return to_real(tree.text_of(*node.first(side))).value_or(0) != 0;
  };
  const bool is_linear = one_of(operation, {"+", "-"}) ||
                         (operation == "*" && (is_number("left") || is_number("right"))) ||
                         (operation == "/" && is_number("right"));
  return (is_linear || one_of(node.type, {"UnaryOp", "keyword", "Attribute"})) &&
         all_are(node.children);
}

class Rewriter {
 public:
  Rewriter(const Place& place, const SourceFile& file, const Syntax& branch)
      : place_(place), file_(file), branch_(branch), test_(branch.first("test")) {
    // In `if a and t > 0:` with no `else`, all but the last stays a test of Python's.
    if (test_->is("BoolOp") && between(*test_) == "and" && branch.is("If") &&
        branch.first("orelse") == nullptr)
      test_ = test_->children.back();
  }

  [[nodiscard]] Fixes fixes() const {
    const auto body = branch_.all({"body"});
    if (predicate(*test_).empty()) return {};
    if (body.size() == 1 && body[0]->is("Raise") && branch_.first("orelse") == nullptr)
      return {asserting(*body[0])};
    const auto choice = choice_in(branch_, file_);
    if (!choice || (is_partial() && choice->end != branch_.end)) return {};
    Fixes all;
    if (is_harmless(*choice->then, file_.tree()) && is_harmless(*choice->otherwise, file_.tree()))
      all.push_back(choosing(*choice, "torch.where", "both sides are computed"));
    all.push_back(choosing(*choice, "torch.cond", "uncompiled, that line is slower"));
    return all;
  }

 private:
  [[nodiscard]] bool is_partial() const { return test_ != branch_.first("test"); }

  [[nodiscard]] std::string span(std::size_t start, std::size_t end) const {
    return file_.tree().text.substr(start, end - start);
  }

  [[nodiscard]] std::string between(const Syntax& both) const {
    std::string word = span(both.children[0]->end, both.children[1]->start);
    std::erase_if(word, [](char c) { return !is_letter(c); });
    return word;
  }

  /// The condition as a tensor. Empty if it needs Python's way of skipping an operand.
  [[nodiscard]] std::string predicate(const Syntax& node) const {
    const Syntax* callee = node.is("Call") ? node.first("func") : nullptr;
    if (callee != nullptr && callee->is("Attribute") && callee->name == "item")
      return file_.bracketed(*callee->children[0]);
    if (callee != nullptr && one_of(callee->dotted(), {"bool", "float"}) &&
        node.children.size() == 2)
      return file_.bracketed(*node.children[1]);
    if (node.is("UnaryOp") && file_.text_of(node).starts_with("not")) {
      const auto inner = predicate(*node.children[0]);
      return inner.empty() ? "" : "torch.logical_not(" + inner + ")";
    }
    if (node.is("BoolOp")) return either(node);
    std::string text = file_.text_of(node);
    if (!node.is("Compare")) return text;
    for (auto side = node.children.rbegin(); side != node.children.rend(); ++side) {
      if ((*side)->is("Call"))
        text.replace((*side)->start - node.start, (*side)->end - (*side)->start, predicate(**side));
    }
    return text;
  }

  /// One operand may guard another, as a test for None does, unless each only sums a tensor up.
  [[nodiscard]] std::string either(const Syntax& node) const {
    std::vector<std::string> operands;
    for (const Syntax* operand : node.children) {
      if (!one_of(operation_of(*operand, file_.tree()), {"any", "all"})) return "";
      operands.push_back(file_.text_of(*operand));
    }
    return join(operands, between(node) == "or" ? " | " : " & ");
  }

  [[nodiscard]] Fix::Files with_span(std::size_t start, std::size_t end,
                                     const std::string& text) const {
    return {{place_.file, std::string(file_.tree().text).replace(start, end - start, text)}};
  }

  [[nodiscard]] Fix::Files with_statement(std::size_t end, const std::string& text) const {
    if (!is_partial()) return with_span(branch_.start, end, text);
    const Syntax& whole = *branch_.first("test");
    const Syntax& kept = *whole.children[whole.children.size() - 2];
    return with_span(kept.end, end, span(whole.end, branch_.first("body")->start) + text);
  }

  [[nodiscard]] Fix::Files turned_round() const {
    return with_span(test_->start, test_->end, "(not (" + file_.text_of(*test_) + "))");
  }

  [[nodiscard]] Amendment change_to(std::string_view function, std::string cost,
                                    Fix::Files files) const {
    return {.what = fmt::format("write the branch at {} with {}", short_name(place_), function),
            .cost = std::move(cost),
            .files = std::move(files),
            .kind = fmt::format("write a branch with {}", function)};
  }

  [[nodiscard]] Fix choosing(const Choice& choice, std::string_view function,
                             std::string cost) const {
    const bool is_lazy = function == "torch.cond";
    const auto side = [&](const Syntax& value) {
      if (!is_lazy) return file_.text_of(value);
      // A branch of torch.cond may not return what it was given.
      return "lambda: " + (value.is("Tuple") ? file_.bracketed(value) : file_.text_of(value)) +
             (value.dotted().empty() ? "" : ".clone()");
    };
    const auto files = [&](const Syntax& first, const Syntax& second) {
      return with_statement(
          choice.end, fmt::format("{}{}({}, {}, {}{})", choice.head, function, predicate(*test_),
                                  side(first), side(second), is_lazy ? ", ()" : ""));
    };
    return {.change = change_to(function, std::move(cost), files(*choice.then, *choice.otherwise)),
            .other_branch = {{turned_round(), files(*choice.otherwise, *choice.then)}}};
  }

  [[nodiscard]] Fix asserting(const Syntax& raise) const {
    const auto files = [&](const std::string& holds) {
      return with_statement(
          branch_.end, fmt::format("torch._assert_async({}, {})", holds,
                                   python_string("a check has failed at " + short_name(place_))));
    };
    const auto cost = fmt::format(
        "in place of `{}` comes a RuntimeError, or on a GPU an assert that ends the process",
        shorten(first_line(file_.text_of(raise)), 40));
    return {change_to("torch._assert_async", cost,
                      files("torch.logical_not(" + predicate(*test_) + ")")),
            true,
            {{turned_round(), files(predicate(*test_)), true}}};
  }

  const Place& place_;
  const SourceFile& file_;
  const Syntax& branch_;
  const Syntax* test_;  ///< the part of its condition that depends on data
};

}  // namespace

Fixes without_branch(const Place& place, const SourceFile& file, const Syntax& statement) {
  Fixes all;
  statement.walk([&](const Syntax& node) {
    const bool is_branch =
        node.is("IfExp") || (node.is("If") && file.text_of(node).starts_with("if"));
    if (is_branch && &node.statement() == &statement)
      std::ranges::move(Rewriter(place, file, node).fixes(), std::back_inserter(all));
  });
  return all;
}

}  // namespace fxr
