#include "harness/formats/script/module_names.hpp"

#include "harness/base/text.hpp"
#include "harness/formats/script/placement.hpp"

namespace fxr {

void ModuleNames::note(const Statement& statement) {
  const bool holds = !statement.targets.empty() && is_module(statement.value);
  for (const auto& target : statement.targets)
    holds ? void(variables_.insert(target.text)) : void(variables_.erase(target.text));
}

bool ModuleNames::is_module(const Expr& expr) const {
  if (expr.is(Expr::Kind::Name)) return variables_.contains(expr.text);
  if (!expr.is(Expr::Kind::Call)) return false;
  if (!class_name_.empty() && expr.callee() == class_name_) return true;
  const auto name = split(expr.callee(), '.').back();
  const auto maker = split(expr.items[0].callee(), '.').back();
  if (maker == "make_fx") return is_module(expr.items[0]);
  if (maker == "optimize" || one_of(name, {"compile", "make_fx", "compile_fx", "compile_fx_inner"}))
    return expr.argument(0) != nullptr && is_module(*expr.argument(0));
  const auto call = method_call(expr);
  return call && Placement::knows(call->method) && is_module(call->receiver);
}

}  // namespace fxr
