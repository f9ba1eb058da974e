#include "harness/graph/dtype.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor bytes are little-endian");

using DtypeKind = Dtype::Kind;
constexpr auto kDtypes = std::to_array<Dtype>({
    {"uint8", "u8", 1, 1, DtypeKind::Unsigned},
    {"int8", "i8", 2, 1, DtypeKind::Signed},
    {"int16", "i16", 3, 2, DtypeKind::Signed},
    {"int32", "i32", 4, 4, DtypeKind::Signed},
    {"int64", "i64", 5, 8, DtypeKind::Signed},
    {"float16", "f16", 6, 2, DtypeKind::Float},
    {"float32", "f32", 7, 4, DtypeKind::Float},
    {"float64", "f64", 8, 8, DtypeKind::Float},
    {"complex32", "c32", 9, 4, DtypeKind::Complex},
    {"complex64", "c64", 10, 8, DtypeKind::Complex},
    {"complex128", "c128", 11, 16, DtypeKind::Complex},
    {"bool", "b8", 12, 1, DtypeKind::Bool},
    {"bfloat16", "bf16", 13, 2, DtypeKind::Float},
    {"uint16", "u16", 28, 2, DtypeKind::Unsigned},
    {"float8_e4m3fn", "f8e4m3fn", 29, 1, DtypeKind::Bits},
    {"float8_e5m2", "f8e5m2", 30, 1, DtypeKind::Bits},
    {"float8_e4m3fnuz", "f8e4m3fnuz", 31, 1, DtypeKind::Bits},
    {"float8_e5m2fnuz", "f8e5m2fnuz", 32, 1, DtypeKind::Bits},
    {"float8_e8m0fnu", "f8e8m0fnu", 33, 1, DtypeKind::Bits},
    {"uint32", "u32", 34, 4, DtypeKind::Unsigned},
    {"uint64", "u64", 35, 8, DtypeKind::Bits},
    {"float4_e2m1fn_x2", "f4e2m1fnx2", 0, 1, DtypeKind::Bits},
    {"float8_e5m3fnu", "f8e5m3fnu", 0, 1, DtypeKind::Bits},
    {"bcomplex32", "bc32", 0, 4, DtypeKind::Bits},
    {"bits1x8", "b1x8", 0, 1, DtypeKind::Bits},
    {"bits2x4", "b2x4", 0, 1, DtypeKind::Bits},
    {"bits4x2", "b4x2", 0, 1, DtypeKind::Bits},
    {"bits8", "b8x1", 0, 1, DtypeKind::Bits},
    {"bits16", "b16x1", 0, 2, DtypeKind::Bits},
    {"qint8", "qint8", 0, 1, DtypeKind::Bits},
    {"qint32", "qint32", 0, 4, DtypeKind::Bits},
    {"quint8", "quint8", 0, 1, DtypeKind::Bits},
    {"quint4x2", "quint4x2", 0, 1, DtypeKind::Bits},
    {"quint2x4", "quint2x4", 0, 1, DtypeKind::Bits},
    {"int1", "int1", 0, 1, DtypeKind::Bits},
    {"int2", "int2", 0, 1, DtypeKind::Bits},
    {"int3", "int3", 0, 1, DtypeKind::Bits},
    {"int4", "int4", 0, 1, DtypeKind::Bits},
    {"int5", "int5", 0, 1, DtypeKind::Bits},
    {"int6", "int6", 0, 1, DtypeKind::Bits},
    {"int7", "int7", 0, 1, DtypeKind::Bits},
    {"uint1", "uint1", 0, 1, DtypeKind::Bits},
    {"uint2", "uint2", 0, 1, DtypeKind::Bits},
    {"uint3", "uint3", 0, 1, DtypeKind::Bits},
    {"uint4", "uint4", 0, 1, DtypeKind::Bits},
    {"uint5", "uint5", 0, 1, DtypeKind::Bits},
    {"uint6", "uint6", 0, 1, DtypeKind::Bits},
    {"uint7", "uint7", 0, 1, DtypeKind::Bits},
});

constexpr auto kDtypeAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"float", "float32"},
    {"double", "float64"},
    {"half", "float16"},
    {"long", "int64"},
    {"int", "int32"},
    {"short", "int16"},
    {"bit", "uint1"},
    {"chalf", "complex32"},
    {"cfloat", "complex64"},
    {"cdouble", "complex128"},
});

/// The two 16-bit formats differ only in how they share out their bits.
struct SmallFloat {
  int fraction;
  int bias;

  [[nodiscard]] int infinity() const { return (2 * bias + 1) << fraction; }

  [[nodiscard]] double decode(int bits) const {
    const int magnitude = bits & 0x7FFF;
    const int exponent = magnitude >> fraction;
    const int mantissa = (magnitude & ((1 << fraction) - 1)) + (exponent > 0 ? 1 << fraction : 0);
    double value = std::ldexp(mantissa, std::max(exponent, 1) - bias - fraction);
    if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
    return bits == magnitude ? value : -value;
  }

  [[nodiscard]] std::uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7FFF;
    int bits = infinity();
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), 1 - bias);
      const auto mantissa = std::lrint(std::ldexp(std::abs(value), fraction - exponent));
      bits = std::min(bits, ((exponent + bias - 1) << fraction) + static_cast<int>(mantissa));
    }
    return static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
  }
};

SmallFloat small_float(const Dtype& dtype) {
  return dtype.name == "bfloat16" ? SmallFloat{7, 127} : SmallFloat{10, 15};
}

template <typename T>
T load(const char* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void store(T value, std::string& bytes, std::size_t size = sizeof(T)) {
  bytes.append(std::bit_cast<std::array<char, sizeof(T)>>(value).data(), size);
}

void encode_real(const Dtype& dtype, std::int64_t size, double value, std::string& bytes) {
  if (size == 8) store(value, bytes);
  if (size == 4) store(static_cast<float>(value), bytes);
  if (size == 2) store(small_float(dtype).encode(static_cast<float>(value)), bytes);
}

Arg decode_real(const Dtype& dtype, std::int64_t size, const char* bytes) {
  if (size == 8) return Arg::floating(load<double>(bytes));
  const double exact =
      size == 4 ? load<float>(bytes) : small_float(dtype).decode(load<std::uint16_t>(bytes));
  for (int digits = 1; digits <= 9 && std::isfinite(exact); ++digits) {
    const double rounded = to_real(fmt::format("{:.{}g}", exact, digits)).value_or(exact);
    std::string again;
    encode_real(dtype, size, rounded, again);
    if (std::memcmp(again.data(), bytes, again.size()) == 0) return Arg::floating(rounded);
  }
  return Arg::floating(exact);
}

double as_real(const Arg& value) {
  if (value.is(Arg::Kind::Float)) return value.real;
  if (value.is(Arg::Kind::Int) || value.is(Arg::Kind::Bool))
    return static_cast<double>(value.integer);
  throw Malformed("expected a number, found " + shorten(to_python(value), 40));
}

}  // namespace

const Dtype* find_dtype(std::string_view name) {
  if (name.starts_with("torch.")) name.remove_prefix(6);
  for (const auto& [alias, full] : kDtypeAliases) {
    if (name == alias) name = full;
  }
  for (const auto& dtype : kDtypes) {
    if (dtype.name == name || dtype.abbreviation == name) return &dtype;
  }
  return nullptr;
}

const Dtype& dtype_named(std::string_view name) {
  if (const auto* dtype = find_dtype(name)) return *dtype;
  throw Malformed("unknown dtype " + python_string(shorten(name, 40)));
}

const Dtype& dtype_exported_as(int code) {
  for (const auto& dtype : kDtypes) {
    if (code != 0 && dtype.export_code == code) return dtype;
  }
  throw Malformed(fmt::format("unknown dtype code {}", code));
}

Arg decode_element(const Dtype& dtype, const char* bytes) {
  if (dtype.kind == DtypeKind::Bool) return Arg::boolean(*bytes != 0);
  if (dtype.kind == DtypeKind::Float) return decode_real(dtype, dtype.size, bytes);
  if (dtype.kind == DtypeKind::Complex) {
    const auto half = dtype.size / 2;
    return Arg::of(Arg::Kind::Complex,
                   {decode_real(dtype, half, bytes), decode_real(dtype, half, bytes + half)});
  }
  std::int64_t value =
      dtype.kind == DtypeKind::Signed && (bytes[dtype.size - 1] & 0x80) != 0 ? -1 : 0;
  std::memcpy(&value, bytes, static_cast<std::size_t>(dtype.size));
  return Arg::number(value);
}

void encode_element(const Dtype& dtype, const Arg& value, std::string& bytes) {
  if (dtype.kind == DtypeKind::Complex) {
    const bool pair = value.is(Arg::Kind::Complex);
    encode_real(dtype, dtype.size / 2, as_real(pair ? value.items.at(0) : value), bytes);
    encode_real(dtype, dtype.size / 2, pair ? as_real(value.items.at(1)) : 0, bytes);
  } else if (dtype.kind == DtypeKind::Float) {
    encode_real(dtype, dtype.size, as_real(value), bytes);
  } else if (dtype.kind == DtypeKind::Bool) {
    bytes += static_cast<char>(as_real(value) != 0);
  } else {
    const std::int64_t whole =
        value.is(Arg::Kind::Int) ? value.integer : std::llrint(as_real(value));
    store(whole, bytes, static_cast<std::size_t>(dtype.size));
  }
}

}  // namespace fxr
