#include "harness/formats/script/symbols.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Not 0 or 1, which torch specialises, and divisible by the usual factors.
constexpr std::int64_t kInventedSize = 8;

using Real = long double;

/// Python's operators, and the functions by which sympy prints them.
Real apply_size_function(std::string_view name, const std::vector<Real>& args) {
  if (args.empty()) throw Malformed(fmt::format("{}() needs an argument", shorten(name, 40)));
  const Real a = args.front();
  const Real b = args.back();
  if (name == "neg") return -a;
  if (name == "add") return a + b;
  if (name == "sub") return a - b;
  if (name == "mul") return a * b;
  if (one_of(name, {"truediv", "IntTrueDiv", "FloatTrueDiv"})) return a / b;
  if (one_of(name, {"floordiv", "FloorDiv", "CleanDiv"})) return std::floor(a / b);
  if (name == "CeilDiv") return std::ceil(a / b);
  if (one_of(name, {"mod", "Mod", "PythonMod"})) return a - b * std::floor(a / b);
  if (one_of(name, {"pow", "Pow", "PowByNatural", "FloatPow"})) return std::pow(a, b);
  if (one_of(name, {"max", "Max", "sym_max"})) return std::ranges::max(args);
  if (one_of(name, {"min", "Min", "sym_min"})) return std::ranges::min(args);
  if (one_of(name, {"ceil", "ceiling", "CeilToInt"})) return std::ceil(a);
  if (one_of(name, {"floor", "FloorToInt"})) return std::floor(a);
  if (one_of(name, {"int", "trunc", "TruncToInt", "TruncToFloat"})) return std::trunc(a);
  if (one_of(name, {"round", "RoundToInt"})) return std::nearbyint(a);
  if (one_of(name, {"abs", "Abs"})) return std::abs(a);
  if (one_of(name, {"sqrt", "OpaqueUnaryFn_sqrt"})) return std::sqrt(a);
  if (one_of(name, {"pos", "float", "ToFloat", "Integer", "Identity"})) return a;
  throw Malformed(fmt::format("{}() cannot be part of a size", shorten(name, 40)));
}

}  // namespace

bool is_symbol(std::string_view name) {
  return name.size() > 1 && (name[0] == 's' || name[0] == 'u') &&
         std::ranges::all_of(name.substr(1), is_digit);
}

std::int64_t Symbols::value_of(const std::string& name) {
  if (!is_symbol(name)) throw Malformed(python_string(shorten(name, 40)) + " is not a size");
  ++lookups_;
  if (values_.contains(name)) return values_[name];
  if (offered_.empty()) {
    offer(kInventedSize);
    invented_.push_back(fmt::format("{} = {}", name, kInventedSize));
  }
  const auto value = values_[name] = offered_.front();
  offered_.pop_front();
  return value;
}

long double Symbols::compute(const Expr& expr) {
  if (expr.value.is(Arg::Kind::Int)) return static_cast<Real>(expr.value.integer);
  if (expr.value.is(Arg::Kind::Float)) return expr.value.real;
  if (expr.is(Expr::Kind::Name)) return static_cast<Real>(value_of(expr.text));
  const bool call = expr.is(Expr::Kind::Call);
  if (!call && !expr.is(Expr::Kind::Operator)) throw Malformed("expected a size");
  std::vector<Real> args;
  for (std::size_t i = call ? 1 : 0; i < expr.items.size(); ++i)
    args.push_back(compute(expr.items[i]));
  return apply_size_function(call ? split(expr.callee(), '.').back() : expr.text, args);
}

std::int64_t Symbols::evaluate(const Expr& expr) {
  const Real value = compute(expr);
  if (!(std::abs(value) < 0x1p63L)) throw Malformed("a size overflows the limit of 64 bits");
  return static_cast<std::int64_t>(value);
}

Sizes Symbols::evaluate_all(const Expr& expr, Sizes* dynamic) {
  if (expr.callee() == "torch.Size") return evaluate_all(expr.required(0, "sizes"), dynamic);
  if (!expr.value.is_sequence()) throw Malformed("expected a list of sizes");
  Sizes sizes;
  for (const auto& item : expr.items) {
    const auto before = lookups_;
    sizes.push_back(evaluate(item));
    if (dynamic != nullptr && lookups_ != before) dynamic->push_back(std::ssize(sizes) - 1);
  }
  return sizes;
}

}  // namespace fxr
