#include "harness/formats/script/literal.hpp"

#include <cmath>
#include <numbers>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/dtype.hpp"

namespace fxr {
namespace {

std::optional<Arg> named_constant(const std::string& name) {
  if (one_of(name, {"inf", "math.inf", "torch.inf"})) return Arg::floating(INFINITY);
  if (one_of(name, {"nan", "math.nan", "torch.nan"})) return Arg::floating(NAN);
  if (one_of(name, {"math.pi", "torch.pi"})) return Arg::floating(std::numbers::pi);
  if (!allowed_name(name)) return std::nullopt;
  const auto* dtype = find_dtype(name);
  return Arg::named(Arg::Kind::Name, dtype == nullptr ? name : "torch." + std::string(dtype->name));
}

/// A number with its sign, or a complex number written as a sum.
std::optional<Arg> number(const Expr& expr) {
  using Kind = Arg::Kind;
  if (expr.is(Expr::Kind::Literal) || expr.is(Expr::Kind::Name)) {
    auto value =
        expr.is(Expr::Kind::Literal) ? expr.value : named_constant(expr.text).value_or(Arg{});
    if (value.is(Kind::Int) || value.is(Kind::Float) || value.is(Kind::Complex)) return value;
  }
  if (!expr.is(Expr::Kind::Operator) || !one_of(expr.text, {"neg", "add", "sub"}))
    return std::nullopt;
  auto last = number(expr.items.back());
  if (!last) return std::nullopt;
  if (expr.text != "add") {
    // The least integer is written as the negation of one that does not fit.
    if (last->real == 0x1p63)
      return expr.text == "neg" ? std::optional(Arg::number(INT64_MIN)) : std::nullopt;
    if (last->integer == INT64_MIN) return std::nullopt;
    walk(*last, [](Arg& part) {
      part.integer = -part.integer;
      if (part.is(Kind::Float)) part.real = -part.real;
    });
  }
  if (expr.text == "neg") return last;
  const auto first = last->is(Kind::Complex) ? number(expr.items[0]) : std::nullopt;
  if (!first || first->is(Kind::Complex)) return std::nullopt;
  last->items[0] = Arg::floating(real_literal(expr.items[0]));
  return last;
}

std::optional<Arg> constructed(const Expr& call, const Resolver& resolve) {
  const auto callee = call.callee();
  if (one_of(callee, {"device", "torch.device"})) {
    auto name = text_literal(call.required(0, "type"));
    if (const auto* index = call.argument(1, "index"); index != nullptr && !is_none(*index))
      name += ":" + to_python(literal(*index));
    return Arg::named(Arg::Kind::Device, name);
  }
  if (callee == "torch.Size")
    return Arg::of(Arg::Kind::Tuple, literal(call.required(0, "sizes"), resolve).items);
  if (callee == "complex") {
    return Arg::of(Arg::Kind::Complex, {Arg::floating(real_literal(call.required(0, "real"))),
                                        Arg::floating(real_literal(call.required(1, "imag")))});
  }
  if (callee == "float" && call.required(0, "x").value.is(Arg::Kind::Text)) {
    if (const auto value = to_real(call.items[1].value.text)) return Arg::floating(*value);
  }
  if (callee != "slice") return std::nullopt;
  Arg slice = Arg::of(Arg::Kind::Slice, std::vector<Arg>(call.items.size() == 2 ? 1 : 0));
  for (std::size_t i = 1; i < call.items.size(); ++i)
    slice.items.push_back(literal(call.items[i], resolve));
  slice.items.resize(3);
  return slice;
}

}  // namespace

Arg literal(const Expr& expr, const Resolver& resolve) {
  if (expr.is(Expr::Kind::Literal)) return expr.value;
  if (expr.is(Expr::Kind::Container)) {
    Arg out = expr.value;
    for (const auto& item : expr.items) out.items.push_back(literal(item, resolve));
    return out;
  }
  auto known = expr.is(Expr::Kind::Name) ? named_constant(expr.text) : number(expr);
  if (!known && expr.is(Expr::Kind::Call)) known = constructed(expr, resolve);
  if (known) return *known;
  if (resolve) return resolve(expr);
  const auto name = expr.is(Expr::Kind::Name) ? expr.text : expr.callee();
  throw Malformed("expected a constant" + (name.empty() ? "" : ", found " + shorten(name, 60)));
}

std::string text_literal(const Expr& expr) {
  if (!expr.value.is(Arg::Kind::Text)) throw Malformed("expected a string");
  return expr.value.text;
}

std::string device_literal(const Expr& expr) {
  Arg value = literal(expr);
  if (value.is(Arg::Kind::Int)) value = Arg::string("cuda:" + to_python(value));
  if (!allowed_device(value.text))
    throw Malformed(shorten(to_python(value), 60) + " is not a device");
  return value.text;
}

double real_literal(const Expr& expr) {
  const Arg value = literal(expr);
  if (value.is(Arg::Kind::Int)) return static_cast<double>(value.integer);
  if (!value.is(Arg::Kind::Float)) throw Malformed("expected a number");
  return value.real;
}

bool is_none(const Expr& expr) {
  return expr.is(Expr::Kind::Literal) && expr.value.is(Arg::Kind::None);
}

bool flag(const Expr* expr, bool otherwise) {
  if (expr == nullptr) return otherwise;
  const Arg value = literal(*expr);
  return value.integer != 0 || !value.text.empty();
}

}  // namespace fxr
