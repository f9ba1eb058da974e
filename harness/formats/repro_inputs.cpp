#include "harness/formats/repro_inputs.hpp"

#include <fmt/format.h>

#include <span>

#include "harness/base/repro.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Takes the elements of one sub-tensor off the front of `bytes`.
Arg nested_list(const Dtype& dtype, std::span<const std::int64_t> shape, std::string_view& bytes) {
  if (shape.empty()) {
    Arg element = decode_element(dtype, bytes.data());
    bytes.remove_prefix(dtype.size);
    return element;
  }
  Arg list = Arg::of(Arg::Kind::List, {});
  for (std::int64_t i = 0; i < shape[0]; ++i)
    list.items.push_back(nested_list(dtype, shape.subspan(1), bytes));
  return list;
}

std::string finishing_touches(std::string text, const Input& input, Helpers& helpers) {
  const Tensor& tensor = input.tensor.value();
  if (tensor.conj) text += ".conj()";
  if (tensor.neg) text += "._neg_view()";
  if (input.role == Input::Role::Parameter) {
    text = fmt::format("torch.nn.Parameter({}{})", text,
                       tensor.requires_grad ? "" : ", requires_grad=False");
  } else if (tensor.requires_grad && tensor.leaf) {
    text += ".requires_grad_()";
  }
  return tensor.dynamic.empty() ? text
                                : fmt::format("{}({}, [{}])", helpers.use("dynamic"), text,
                                              fmt::join(tensor.dynamic, ", "));
}

}  // namespace

std::string InputWriter::dtype_argument(const std::string& dtype) const {
  return dtype == "float32" && !name_float32_ ? "" : ", dtype=torch." + dtype;
}

std::string InputWriter::generated(const Tensor& tensor, const Sizes& shape) const {
  const Fill& fill = tensor.storage.fill;
  const auto size = python_tuple(shape);
  const auto converted = [&](std::string_view natural) {
    return tensor.dtype == natural ? "" : ".to(torch." + tensor.dtype + ")";
  };
  if (fill.kind == Fill::Kind::Constant)
    return fmt::format("torch.{}({}{})", fill.low == 0 ? "zeros" : "ones", size,
                       dtype_argument(tensor.dtype));
  if (fill.kind == Fill::Kind::Ramp) {
    return fmt::format("torch.arange(1, {}){}{}", tensor.storage.bytes / tensor.type().size + 1,
                       converted("int64"), shape.size() == 1 ? "" : ".view(" + size + ")");
  }
  const auto generator =
      fmt::format("generator=torch.{}manual_seed({})", plain ? "" : "Generator().", fill.seed);
  if (tensor.type().is_integer() || one_of(tensor.dtype, {"bool", "uint64"})) {
    return fmt::format("torch.randint({}, {}, {}, {}){}", fill.low, fill.high, size, generator,
                       converted("int64"));
  }
  return fmt::format("torch.randn({}, {}{}){}", size, generator, dtype_argument("float32"),
                     converted("float32"));
}

std::string InputWriter::saved(const Tensor& tensor, const Sizes& shape) {
  const Dtype& dtype = tensor.type();
  const auto count = tensor.storage.bytes / dtype.size;
  const auto view = ".view(" + python_tuple(shape) + ")";
  if (count == 0)
    return fmt::format("torch.zeros({}{})", python_tuple(shape), dtype_argument(tensor.dtype));
  if (count > most_inline) {
    const auto name = fmt::format("input-{}.bin", store_.fingerprint(tensor.storage).substr(0, 12));
    files_[name] = tensor.storage;
    files_[name].bytes = count * dtype.size;
    return fmt::format("{}(\"{}\", torch.{}){}", helpers_.use("load_tensor"), name, tensor.dtype,
                       shape.size() == 1 ? "" : view);
  }
  const auto content = TensorStore::read(tensor.storage);
  std::string_view bytes = content;
  if (dtype.kind == Dtype::Kind::Bits) {
    const auto list = nested_list(dtype_named("uint8"), Sizes{count * dtype.size}, bytes);
    return fmt::format("torch.tensor({}, dtype=torch.uint8).view(torch.{}){}", to_python(list),
                       tensor.dtype, view);
  }
  const bool inferred = one_of(tensor.dtype, {"int64", "bool"});
  return fmt::format("torch.tensor({}{})", to_python(nested_list(dtype, shape, bytes)),
                     inferred ? "" : dtype_argument(tensor.dtype));
}

std::string InputWriter::base(const Tensor& tensor, const Sizes& shape) {
  auto text = tensor.storage.blob ? saved(tensor, shape) : generated(tensor, shape);
  if (tensor.device != "cpu") text += ".to(" + python_string(tensor.device) + ")";
  return tensor.leaf ? text : text + ".requires_grad_().clone()";
}

void InputWriter::add_files(Repro& repro) const {
  for (const auto& file : files_) {
    repro.data[file.first] = [storage = file.second](std::ostream& out) {
      for_each_piece(storage, [&](const std::string& piece) { out << piece; });
    };
  }
}

std::string InputWriter::statements(const std::vector<Input>& inputs, const std::string& indent) {
  std::map<std::string, int> sharers;
  for (const auto& input : inputs) {
    if (input.tensor) ++sharers[input.tensor->storage.id];
  }
  std::map<std::string, std::string> base_dtypes;
  std::string out;
  for (const auto& input : inputs) {
    if (!input.tensor) {
      out += fmt::format("{}{} = {}\n", indent, input.name, to_python(input.scalar));
      continue;
    }
    const Tensor& tensor = *input.tensor;
    const std::string& id = tensor.storage.id;
    const bool shared = sharers[id] > 1;
    const Sizes flat{tensor.storage.bytes / tensor.type().size};
    std::string text;
    if (tensor.zero && plain) {
      out += fmt::format(
          "{0}{1} = torch.zeros({2}{3}{4}, requires_grad=True)\n{0}# The gradient of sgn "
          "is a ZeroTensor.\n",
          indent, input.name, python_tuple(tensor.sizes), dtype_argument(tensor.dtype),
          tensor.device == "cpu" ? "" : ", device=" + python_string(tensor.device));
      text = fmt::format("torch.autograd.grad({0}.sgn().sum(), {0})[0]", input.name);
    } else if (tensor.zero) {
      text = fmt::format("torch._efficientzerotensor({}{}, device={})", python_tuple(tensor.sizes),
                         dtype_argument(tensor.dtype), python_string(tensor.device));
    } else if (tensor.is_plain() && !shared) {
      text = base(tensor, tensor.sizes);
    } else {
      if (shared && base_dtypes.try_emplace(id, tensor.dtype).second)
        out += wrapped(id + " = " + base(tensor, flat), indent);
      text = shared
                 ? id + (base_dtypes[id] == tensor.dtype ? "" : ".view(torch." + tensor.dtype + ")")
                 : base(tensor, flat);
      text += fmt::format(".as_strided({}, {}{})", python_tuple(tensor.sizes),
                          python_tuple(tensor.strides),
                          tensor.offset == 0 ? "" : fmt::format(", {}", tensor.offset));
    }
    out += wrapped(input.name + " = " + finishing_touches(text, input, helpers_), indent);
  }
  return out;
}

}  // namespace fxr
