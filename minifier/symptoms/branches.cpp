#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/choices.hpp"
#include "minifier/symptoms/symptom.hpp"

/// Rewrites a branch on data as an expression that a graph can hold.
namespace fxr {
namespace {

/// Whether it only sums a tensor up, or compares such sums and numbers. It then needs no guard.
bool only_sums_up(const Syntax& node, const Tree& tree) {
  const auto operation = operation_of(node, tree);
  if (one_of(operation, {"any", "all"})) return true;
  if (node.is("Call"))
    return one_of(operation, {"min", "max", "sum", "mean", "norm"}) && node.children.size() == 1 &&
           !node.first("func")->dotted().empty();
  const auto is_fixed = [&](const Syntax* side) {
    return to_real(tree.text_of(*side)).has_value();
  };
  return node.is("Compare") && node.children.size() == 2 && only_sums_up(*node.children[0], tree) &&
         (is_fixed(node.children[1]) || only_sums_up(*node.children[1], tree));
}

class Rewriter {
 public:
  Rewriter(const Place& place, const SourceFile& file, const Syntax& branch)
      : place_(place), file_(file), branch_(branch), test_(branch.first("test")) {
    // In `if a and t > 0:` with no `else`, all but the last stays a test of Python's.
    if (operation_of(*test_, file.tree()) == "and" && branch.is("If") &&
        branch.first("orelse") == nullptr && either(*test_).empty())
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
    if (choice->then.size() == 1 && choice->then[0].is_harmless && choice->otherwise[0].is_harmless)
      all.push_back(choosing(*choice, "torch.where", "both sides are computed"));
    all.push_back(choosing(*choice, "torch.cond", "uncompiled, that line is slower"));
    return all;
  }

 private:
  [[nodiscard]] bool is_partial() const { return test_ != branch_.first("test"); }

  [[nodiscard]] std::string span(std::size_t start, std::size_t end) const {
    return file_.tree().text.substr(start, end - start);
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
      if (!only_sums_up(*operand, file_.tree())) return "";
      operands.push_back(file_.bracketed(*operand));
    }
    return join(operands, operation_of(node, file_.tree()) == "or" ? " | " : " & ");
  }

  [[nodiscard]] Fix::Files with_span(std::size_t start, std::size_t end,
                                     const std::string& text) const {
    return {{place_.file, std::string(file_.tree().text).replace(start, end - start, text)}};
  }

  [[nodiscard]] Fix::Files with_statement(std::size_t end, const std::string& text) const {
    const bool is_elif = branch_.is("If") && file_.text_of(branch_).starts_with("elif");
    if (!is_partial()) return with_span(branch_.start, end, (is_elif ? "else: " : "") + text);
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
    const auto side = [&](const std::vector<Side>& values) {
      if (!is_lazy) return values[0].code;
      std::vector<std::string> codes;
      codes.reserve(values.size());
      // A branch of torch.cond may not return what it was given.
      for (const Side& value : values)
        codes.push_back(value.code + (value.is_variable ? ".clone()" : ""));
      return "lambda: " + (codes.size() == 1 ? codes[0] : "(" + join(codes, ", ") + ")");
    };
    const auto files = [&](const std::vector<Side>& first, const std::vector<Side>& second) {
      return with_statement(
          choice.end, fmt::format("{}{}({}, {}, {}{})", choice.head, function, predicate(*test_),
                                  side(first), side(second), is_lazy ? ", ()" : ""));
    };
    return {.change = change_to(function, std::move(cost), files(choice.then, choice.otherwise)),
            .other_branch = {{turned_round(), files(choice.otherwise, choice.then)}}};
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
    if (one_of(node.type, {"If", "IfExp"}) && &node.statement() == &statement)
      std::ranges::move(Rewriter(place, file, node).fixes(), std::back_inserter(all));
  });
  return all;
}

}  // namespace fxr
