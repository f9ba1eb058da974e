#pragma once

// Builds the IR's tensors and literals, and writes tensors back for Python to read.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

namespace worker {

using Json = nlohmann::json;
using c10::IValue;
using Values = std::vector<IValue>;

/// This build cannot run the job. The message names what is missing.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline const std::map<std::string, at::ScalarType>& dtypes() {
  static const std::map<std::string, at::ScalarType> all{{"uint8", at::kByte},
                                                         {"int8", at::kChar},
                                                         {"int16", at::kShort},
                                                         {"int32", at::kInt},
                                                         {"int64", at::kLong},
                                                         {"uint16", at::kUInt16},
                                                         {"uint32", at::kUInt32},
                                                         {"uint64", at::kUInt64},
                                                         {"bool", at::kBool},
                                                         {"float16", at::kHalf},
                                                         {"bfloat16", at::kBFloat16},
                                                         {"float32", at::kFloat},
                                                         {"float64", at::kDouble},
                                                         {"complex32", at::kComplexHalf},
                                                         {"complex64", at::kComplexFloat},
                                                         {"complex128", at::kComplexDouble},
                                                         {"float8_e4m3fn", at::kFloat8_e4m3fn},
                                                         {"float8_e5m2", at::kFloat8_e5m2},
                                                         {"float8_e4m3fnuz", at::kFloat8_e4m3fnuz},
                                                         {"float8_e5m2fnuz", at::kFloat8_e5m2fnuz}};
  return all;
}

inline at::ScalarType dtype_named(const std::string& name) {
  if (dtypes().count(name) == 0)
    throw Unsupported("the libtorch worker has no value torch." + name);
  return dtypes().at(name);
}

inline IValue named_constant(const std::string& full_name) {
  const auto name = full_name.substr(full_name.find('.') + 1);
  if (name == "strided") return at::kStrided;
  if (name == "contiguous_format") return at::MemoryFormat::Contiguous;
  if (name == "preserve_format") return at::MemoryFormat::Preserve;
  if (name == "channels_last") return at::MemoryFormat::ChannelsLast;
  if (name == "channels_last_3d") return at::MemoryFormat::ChannelsLast3d;
  return dtype_named(name);
}

/// Lists and tuples both become tuples here. An operator's schema later says what they must be.
template <typename Resolve>
IValue decode(const Json& json, const Resolve& resolve) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    Values items;
    for (const auto& item : json) items.push_back(decode(item, resolve));
    return c10::ivalue::Tuple::create(std::move(items));
  }
  const std::string& tag = json.begin().key();
  const Json& content = json.begin().value();
  if (tag == "ref") return resolve(content.get<std::string>());
  if (tag == "body") return content.get<std::string>();
  if (tag == "tuple") return decode(content, resolve);
  if (tag == "float") return std::stod(content.get<std::string>());
  if (tag == "name") return named_constant(content);
  if (tag == "device") return c10::Device(content.get<std::string>());
  if (tag != "complex")
    throw Unsupported("the libtorch worker takes no argument of the kind " + tag);
  return c10::complex<double>(decode(content.at(0), resolve).toDouble(),
                              decode(content.at(1), resolve).toDouble());
}

/// The same values as the Python worker makes from this recipe.
inline at::Tensor generate(const Json& fill, int64_t count, at::ScalarType dtype) {
  const int64_t low = fill.at("low");
  if (fill.at("kind") == "constant") return at::full({count}, low, at::kLong).to(dtype);
  if (fill.at("kind") == "ramp") return at::arange(1, count + 1, at::kLong).to(dtype);
  const auto generator = at::detail::createCPUGenerator(fill.at("seed").get<uint64_t>());
  if (!at::isIntegralType(dtype, true)) return at::randn({count}, generator, at::kFloat).to(dtype);
  return at::randint(low, fill.at("high").get<int64_t>(), {count}, generator, at::kLong).to(dtype);
}

inline at::Tensor load_storage(const Json& storage, at::ScalarType dtype) {
  const int64_t bytes = storage.at("bytes");
  const auto width = static_cast<int64_t>(at::elementSize(dtype));
  if (!storage.contains("path"))
    return generate(storage.at("fill"), (bytes + width - 1) / width, dtype);
  at::Tensor base = at::empty({bytes}, at::kByte);
  std::ifstream file(storage.at("path").get<std::string>(), std::ios::binary);
  if (!file.seekg(storage.at("offset").get<int64_t>())
           .read(static_cast<char*>(base.data_ptr()), bytes)) {
    throw Unsupported("a tensor's file has become too short");
  }
  return base;
}

/// Values for `inputs`. Tensors that share a storage in the IR share one here.
inline Values build_inputs(const Json& inputs) {
  std::map<std::string, at::Tensor> bases;
  Values values;
  for (const auto& input : inputs) {
    if (!input.contains("tensor")) {
      values.push_back(
          decode(input.value("scalar", Json()), [](const std::string&) { return IValue(); }));
      continue;
    }
    const Json& spec = input.at("tensor");
    const auto dtype = dtype_named(spec.at("dtype"));
    const c10::Device device(spec.at("device").get<std::string>());
    at::Tensor& base = bases[spec.at("storage").at("id")];
    if (!base.defined()) base = load_storage(spec.at("storage"), dtype).to(device);
    at::Tensor tensor = at::empty({0}, base.options().dtype(dtype));
    tensor.set_(base.storage(), spec.at("offset").get<int64_t>(),
                spec.at("sizes").get<std::vector<int64_t>>(),
                spec.at("strides").get<std::vector<int64_t>>());
    if (spec.value("zero", false)) tensor = at::zeros(tensor.sizes(), tensor.options());
    if (spec.value("conj", false)) tensor = tensor.conj();
    values.emplace_back(spec.value("neg", false) ? tensor._neg_view() : tensor);
  }
  return values;
}

/// Appends a tensor's elements to `file`, and describes them. Numbers are described by value.
inline Json save(const IValue& value, std::ofstream& file) {
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isBool()) return value.toBool();
  if (!value.isTensor() || !value.toTensor().defined()) return nullptr;
  const at::Tensor tensor = value.toTensor().resolve_conj().resolve_neg().cpu().contiguous();
  Json saved{{"sizes", tensor.sizes().vec()},
             {"offset", static_cast<int64_t>(file.tellp())},
             {"device", value.toTensor().device().str()}};
  for (const auto& entry : dtypes()) {
    if (entry.second == tensor.scalar_type()) saved["dtype"] = entry.first;
  }
  file.write(static_cast<const char*>(tensor.const_data_ptr()),
             static_cast<std::streamsize>(tensor.nbytes()));
  return saved;
}

}  // namespace worker
