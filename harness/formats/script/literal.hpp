#pragma once

#include <functional>

#include "harness/formats/script/syntax.hpp"

/// Constant expressions. All of these throw Malformed for anything else.
namespace fxr {

/// Gives the value of a sub-expression that is not a constant, or throws.
using Resolver = std::function<Arg(const Expr&)>;

Arg literal(const Expr& expr, const Resolver& resolve = nullptr);
std::string text_literal(const Expr& expr);
std::string device_literal(const Expr& expr);
double real_literal(const Expr& expr);
bool is_none(const Expr& expr);
/// The truth of an optional argument.
bool flag(const Expr* expr, bool otherwise = false);

}  // namespace fxr
