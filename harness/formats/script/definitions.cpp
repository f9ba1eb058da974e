#include "harness/formats/script/definitions.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/symbols.hpp"

namespace fxr {
namespace {

bool is_constant(const Expr& expr) {
  using Kind = Expr::Kind;
  if (expr.is(Kind::Name))
    return expr.text.starts_with("torch.") || expr.text.starts_with("math.") ||
           is_symbol(expr.text);
  const bool call = expr.is(Kind::Call);
  if (call && !one_of(expr.callee(), {"device", "torch.device", "torch.Size", "float"}))
    return false;
  return !expr.is(Kind::Attribute) && !expr.is(Kind::Subscript) &&
         std::all_of(expr.items.begin() + (call ? 1 : 0), expr.items.end(), is_constant);
}

std::size_t item_count(const Expr& expr) {
  constexpr std::size_t kBytesOfAnItem = 64;
  std::size_t count = 1 + (expr.text.size() + expr.value.text.size()) / kBytesOfAnItem;
  for (const auto& item : expr.items) count += item_count(item);
  return count;
}

}  // namespace

void count_copies(std::size_t& copied, std::size_t items) {
  if ((copied += items) > kMaxCopiedItems) {
    throw Malformed(
        fmt::format("the script's variables expand over the limit of {} items", kMaxCopiedItems));
  }
}

const Expr* Definitions::find(const std::string& name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? nullptr : &found->second;
}

Expr Definitions::resolved(Expr expr) {
  if (const Expr* constant = expr.is(Expr::Kind::Name) ? find(expr.text) : nullptr) {
    count_copies(copied_, item_count(*constant));
    return *constant;
  }
  for (std::size_t i = expr.callee().empty() ? 0 : 1; i < expr.items.size(); ++i) {
    expr.items[i] = resolved(std::move(expr.items[i]));
    expr.depth = std::max(expr.depth, expr.items[i].depth + 1);
  }
  // Whoever wrote `"cuda" if torch.cuda.is_available() else "cpu"` in a report had a GPU.
  if (expr.is(Expr::Kind::Operator) && expr.text == "ite" &&
      expr.items[0].callee() == "torch.cuda.is_available")
    return std::move(expr.items[1]);
  return expr;
}

void Definitions::define(const Expr& target, const Expr& value) {
  for (std::size_t i = 0; target.value.is_sequence() && i < target.items.size(); ++i) {
    const bool paired = value.value.is_sequence() && value.items.size() == target.items.size();
    define(target.items[i], paired ? value.items[i] : Expr{.kind = Expr::Kind::Name});
  }
  // A size symbol stays a symbol, since that is what makes a dimension dynamic.
  if (!target.is(Expr::Kind::Name) || contains(target.text, ".") || is_symbol(target.text)) return;
  constants_.erase(target.text);
  if (value.depth > kMaxNesting || !is_constant(value)) return;
  count_copies(copied_, item_count(value));
  constants_[target.text] = value;
}

std::vector<Statement> Definitions::read(std::string_view line) {
  auto statements = parse_statements(line);
  for (auto& statement : statements) {
    statement.value = resolved(std::move(statement.value));
    for (const auto& target : statement.targets) define(target, statement.value);
    // A method such as `append` changes its list.
    const auto callee = statement.value.callee();
    if (callee.ends_with(".append") || callee.ends_with(".extend"))
      constants_.erase(std::string(callee.substr(0, callee.rfind('.'))));
  }
  return statements;
}

}  // namespace fxr
