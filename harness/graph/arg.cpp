#include "harness/graph/arg.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string python_float(double value) {
  if (std::isnan(value)) return "torch.nan";
  if (std::isinf(value)) return value > 0 ? "torch.inf" : "-torch.inf";
  const auto text = fmt::format("{}", value);
  return contains_any(text, {".", "e"}) ? text : text + ".0";
}

std::string python_items(const Arg& arg) {
  std::string out;
  for (std::size_t i = 0; i < arg.items.size(); ++i) {
    if (i > 0) out += arg.is(Arg::Kind::Dict) && i % 2 == 1 ? ": " : ", ";
    out += to_python(arg.items[i]);
  }
  return out;
}

}  // namespace

std::string python_string(std::string_view text) {
  const bool unicode = printable(text) == text;
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7F || (byte > 0x7F && !unicode)) {
      out += c == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

std::string python_tuple(const Sizes& values) {
  return fmt::format("({}{})", fmt::join(values, ", "), values.size() == 1 ? "," : "");
}

std::string to_python(const Arg& arg) {
  using Kind = Arg::Kind;
  switch (arg.kind) {
    case Kind::None: return "None";
    case Kind::Bool: return arg.integer != 0 ? "True" : "False";
    case Kind::Int: return std::to_string(arg.integer);
    case Kind::Float: return python_float(arg.real);
    case Kind::Complex: return "complex(" + python_items(arg) + ")";
    case Kind::Text: return python_string(arg.text);
    case Kind::Device: return "torch.device(" + python_string(arg.text) + ")";
    case Kind::List: return "[" + python_items(arg) + "]";
    case Kind::Tuple: return "(" + python_items(arg) + (arg.items.size() == 1 ? ",)" : ")");
    case Kind::Dict: return "{" + python_items(arg) + "}";
    case Kind::Slice: return "slice(" + python_items(arg) + ")";
    case Kind::Ref:
    case Kind::Name:
    case Kind::Body: break;
  }
  return arg.text;
}

}  // namespace fxr
