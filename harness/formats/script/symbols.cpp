#include "harness/formats/script/symbols.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

using Real = long double;

std::optional<bool> apply_test(std::string_view name, const std::vector<Real>& args) {
  const Real a = args.front();
  const Real b = args.back();
  const auto holds = [](Real value) { return value != 0; };
  if (one_of(name, {"eq", "Eq"})) return a == b;
  if (one_of(name, {"ne", "Ne"})) return a != b;
  if (name == "lt") return a < b;
  if (name == "le") return a <= b;
  if (name == "gt") return a > b;
  if (name == "ge") return a >= b;
  if (one_of(name, {"not_", "Not", "invert", "sym_not"})) return !holds(a);
  if (one_of(name, {"logical_and", "And"})) return std::ranges::all_of(args, holds);
  if (one_of(name, {"logical_or", "Or"})) return std::ranges::any_of(args, holds);
  return std::nullopt;
}

std::optional<Real> apply_bitwise(std::string_view name, Real a, Real b) {
  if (one_of(name, {"lshift", "LShift"})) return a * std::exp2(b);
  if (one_of(name, {"rshift", "RShift"})) return std::floor(a / std::exp2(b));
  if (!(std::abs(a) < 0x1p63L && std::abs(b) < 0x1p63L)) return std::nullopt;
  const auto left = static_cast<std::int64_t>(a);
  const auto right = static_cast<std::int64_t>(b);
  if (one_of(name, {"and_", "BitwiseFn_bitwise_and"})) return left & right;
  if (one_of(name, {"or_", "BitwiseFn_bitwise_or"})) return left | right;
  if (one_of(name, {"xor", "BitwiseFn_bitwise_xor"})) return left ^ right;
  return std::nullopt;
}

std::optional<Real> apply_analytic(std::string_view name, Real a) {
  for (const std::string_view prefix : {"OpaqueUnaryFn_", "_sym_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  static const std::map<std::string_view, Real (*)(Real)> kFunctions{
      {"sqrt", sqrtl}, {"exp", expl},   {"log", logl},   {"log2", log2l},  {"sin", sinl},
      {"cos", cosl},   {"tan", tanl},   {"sinh", sinhl}, {"cosh", coshl},  {"tanh", tanhl},
      {"asin", asinl}, {"acos", acosl}, {"atan", atanl}, {"asinh", asinhl}};
  const auto found = kFunctions.find(name);
  return found == kFunctions.end() ? std::nullopt : std::optional(found->second(a));
}

std::string_view function_of(const Expr& expr) {
  return expr.is(Expr::Kind::Call) ? split(expr.callee(), '.').back() : std::string_view(expr.text);
}

bool is_test(const Expr& expr) {
  if (expr.is(Expr::Kind::Operator) && one_of(expr.text, {"and_", "or_", "xor"}))
    return is_test(expr.items[0]);
  return expr.value.is(Arg::Kind::Bool) || apply_test(function_of(expr), {0}).has_value();
}

bool is_float(const Expr& expr) {
  const auto name = function_of(expr);
  // `round` has its name and one argument as its items, unless it is told how many decimals to
  // keep.
  if (name.ends_with("ToInt") || (name == "round" && expr.items.size() == 2) ||
      one_of(name, {"floor", "ceil", "ceiling", "trunc", "int"}))
    return false;
  return expr.value.is(Arg::Kind::Float) || name.starts_with('z') ||
         contains_any(name, {"Float", "float", "truediv", "TrueDiv", "RoundDecimal"}) ||
         apply_analytic(name, 1) || std::ranges::any_of(expr.items, is_float);
}

void note_symbols(const Expr& expr, std::set<std::string>& names) {
  if (expr.is(Expr::Kind::Name) && is_symbol(expr.text)) names.insert(expr.text);
  for (const auto& item : expr.items) note_symbols(item, names);
}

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
  if (one_of(name, {"int", "sym_int", "trunc", "TruncToInt", "TruncToFloat"})) return std::trunc(a);
  if (name == "round" && args.size() == 2) name = "RoundDecimal";
  if (one_of(name, {"round", "RoundToInt"})) return std::nearbyint(a);
  if (one_of(name, {"abs", "Abs"})) return std::abs(a);
  if (one_of(name, {"pos", "float", "sym_float", "ToFloat", "Integer", "Identity"})) return a;
  if (name == "RoundDecimal") return std::nearbyint(a * std::pow(10, b)) / std::pow(10, b);
  if (args.size() == 3 && one_of(name, {"ite", "sym_ite", "Where"})) return a != 0 ? args[1] : b;
  if (args.size() == 3 && name == "ModularIndexing")
    return apply_size_function("mod", {std::floor(a / args[1]), b});
  if (const auto truth = apply_test(name, args)) return *truth ? 1 : 0;
  if (const auto bits = apply_bitwise(name, a, b)) return *bits;
  if (const auto value = apply_analytic(name, a)) return *value;
  throw Malformed(fmt::format("{}() cannot be part of a size", shorten(name, 40)));
}

}  // namespace

bool is_symbol(std::string_view name) {
  const auto digits = name.find_last_not_of("0123456789") + 1;
  return digits < name.size() && one_of(name.substr(0, digits), {"s", "u", "zf", "zuf"});
}

std::int64_t Symbols::value_of(const std::string& name) {
  if (!is_symbol(name)) throw Malformed(python_string(shorten(name, 40)) + " is not a size");
  ++lookups_;
  if (values_.contains(name)) return values_[name];
  if (offered_.empty() || name[0] != 's') {
    invented_[name] = Arg::number(kInventedSize);
    return values_[name] = kInventedSize;
  }
  const auto value = values_[name] = offered_.front();
  offered_.pop_front();
  return value;
}

long double Symbols::compute(const Expr& expr) {
  if (expr.value.is(Arg::Kind::Int) || expr.value.is(Arg::Kind::Bool))
    return static_cast<Real>(expr.value.integer);
  if (expr.value.is(Arg::Kind::Float)) return expr.value.real;
  if (expr.is(Expr::Kind::Name)) return static_cast<Real>(value_of(expr.text));
  const bool call = expr.is(Expr::Kind::Call);
  if (!call && !expr.is(Expr::Kind::Operator)) throw Malformed("expected a size");
  std::vector<Real> args;
  for (std::size_t i = call ? 1 : 0; i < expr.items.size(); ++i) {
    const Expr& item = expr.items[i];
    if (expr.callee() != "Piecewise" || item.items.size() != 2) {
      args.push_back(compute(item));
    } else if (compute(item.items[1]) != 0) {
      return compute(item.items[0]);
    }
  }
  return apply_size_function(function_of(expr), args);
}

Arg Symbols::scalar(const Expr& expr) {
  if (is_test(expr)) return Arg::boolean(compute(expr) != 0);
  return is_float(expr) ? Arg::floating(static_cast<double>(compute(expr)))
                        : Arg::number(evaluate(expr));
}

void Symbols::follow_guesses(Input& input, const std::vector<const Expr*>& layout) const {
  if (invented_.empty() || (input.tensor && input.tensor->storage.blob)) return;
  std::set<std::string> names;
  std::vector<std::optional<Expr>> parts;
  for (const Expr* part : layout) {
    if (part != nullptr) note_symbols(*part, names);
    parts.push_back(part == nullptr ? std::nullopt : std::optional(*part));
  }
  parts.resize(3);
  Symbols known;
  for (const auto& name : names) {
    if (invented_.contains(name)) input.guessed[name] = invented_.at(name);
    if (values_.contains(name)) known.bind(name, values_.at(name));
  }
  if (input.guessed.empty()) return;
  input.resize = [known, parts](Input& changed) {
    Symbols symbols = known;
    for (const auto& [name, value] : changed.guessed) symbols.bind(name, value.integer);
    if (!changed.tensor) {
      changed.scalar = symbols.scalar(*parts[0]);
      return;
    }
    Tensor& tensor = *changed.tensor;
    tensor.sizes = symbols.evaluate_all(*parts[0]);
    tensor.strides = parts[1] ? symbols.evaluate_all(*parts[1]) : contiguous_strides(tensor.sizes);
    if (parts[2]) tensor.offset = symbols.evaluate(*parts[2]);
    tensor.storage.bytes = tensor.extent();
    validate(tensor);
  };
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
