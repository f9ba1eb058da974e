#pragma once

#include <string>
#include <string_view>

#include "harness/graph/arg.hpp"

namespace fxr {

struct Dtype {
  /// `Bits` are types with no Python literal, such as fp8; they are written as bytes.
  enum class Kind : std::uint8_t { Bool, Signed, Unsigned, Float, Complex, Bits };

  std::string_view name;          ///< `float32`
  std::string_view abbreviation;  ///< `f32`, as in annotated graphs
  int export_code;                ///< in torch.export's schema; 0 if it has none
  std::int64_t size;
  Kind kind;

  [[nodiscard]] bool is_integer() const { return kind == Kind::Signed || kind == Kind::Unsigned; }
};

/// Looks up a name, an alias (`long`) or an abbreviation, with or without `torch.`.
const Dtype* find_dtype(std::string_view name);
/// As find_dtype, but throws Malformed.
const Dtype& dtype_named(std::string_view name);
const Dtype& dtype_exported_as(int code);

/// The shortest literal that gives back exactly the element at `bytes`.
Arg decode_element(const Dtype& dtype, const char* bytes);
/// Appends the element nearest to the number `value`. Throws Malformed for anything else.
void encode_element(const Dtype& dtype, const Arg& value, std::string& bytes);

}  // namespace fxr
