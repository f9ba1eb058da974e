#include "harness/formats/script/tensors.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

const Dtype& dtype_keyword(const Expr& call, std::string_view otherwise) {
  const auto* given = call.keyword("dtype");
  return dtype_named(given == nullptr ? otherwise : given->text);
}

void flatten(const Arg& data, std::size_t dim, Sizes& sizes, std::vector<const Arg*>& elements) {
  if (data.is_sequence() && dim == sizes.size() && elements.empty())
    sizes.push_back(std::ssize(data.items));
  if (data.is_sequence() ? dim >= sizes.size() || sizes[dim] != std::ssize(data.items)
                         : dim != sizes.size()) {
    throw Malformed("the rows of a tensor differ in length");
  }
  if (!data.is_sequence()) return elements.push_back(&data);
  for (const auto& item : data.items) flatten(item, dim + 1, sizes, elements);
}

Tensor from_data(const Expr& call, Reading& reading) {
  const Arg data = literal(call.required(0, "data"));
  Sizes sizes;
  std::vector<const Arg*> elements;
  flatten(data, 0, sizes, elements);
  const auto any = [&](Arg::Kind kind) {
    return std::ranges::count(elements, kind, &Arg::kind) > 0;
  };
  const auto* inferred = any(Arg::Kind::Int) ? "int64" : "bool";
  if (any(Arg::Kind::Float) || elements.empty()) inferred = "float32";
  if (any(Arg::Kind::Complex)) inferred = "complex64";
  const Dtype& dtype = dtype_keyword(call, inferred);
  if (const auto* size = call.keyword("size"); size != nullptr && elements.empty())
    sizes = reading.symbols.evaluate_all(*size);
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype, sizes);
  if (tensor.elements() != std::ssize(elements))
    throw Malformed("a tensor's size does not fit its data");
  // Types with no literals are printed as rounded floats, which cannot be turned back.
  if (dtype.kind == Dtype::Kind::Bits) return tensor;
  std::string bytes;
  for (const auto* element : elements) encode_element(dtype, *element, bytes);
  tensor.storage.blob = reading.options.store.put(bytes);
  tensor.storage.guessed = false;
  return tensor;
}

Tensor from_data_file(const Expr& call, Reading& reading) {
  const auto name = text_literal(call.required(0, "name"));
  const auto path = reading.folder / name;
  if (!stays_inside(name))
    throw Malformed(python_string(name) + " lies outside the script's folder");
  if (!is_file(path)) throw Malformed(fmt::format("the data file {} is missing", path.string()));
  const Dtype& dtype = dtype_named(call.required(1, "dtype").text);
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype,
                               {static_cast<std::int64_t>(fs::file_size(path)) / dtype.size});
  tensor.storage.blob = {.path = fs::absolute(path)};
  tensor.storage.guessed = false;
  return tensor;
}

Tensor from_factory(const Expr& call, std::string_view name, Reading& reading) {
  Symbols& symbols = reading.symbols;
  const bool integers = one_of(name, {"randint", "arange"});
  const Dtype& dtype = dtype_keyword(call, integers ? "int64" : "float32");
  const auto* generator = call.keyword("generator");
  Fill fill;
  Sizes sizes;
  if (name == "arange") {
    if (symbols.evaluate(call.required(0, "start")) != 1)
      throw Malformed("arange() must start at 1");
    sizes = {checked_add(symbols.evaluate(call.required(1, "end")), -1)};
    fill.kind = Fill::Kind::Ramp;
  } else if (name == "randint" && generator != nullptr) {
    fill.low = symbols.evaluate(call.required(0, "low"));
    fill.high = symbols.evaluate(call.required(1, "high"));
    sizes = symbols.evaluate_all(call.required(2, "size"));
  } else {
    sizes = symbols.evaluate_all(call.required(name == "randint" ? 1 : 0, "size"));
    if (!name.starts_with("rand"))
      fill = {.kind = Fill::Kind::Constant, .low = name == "ones" ? 1 : 0};
  }
  if (generator != nullptr) fill.seed = symbols.evaluate(generator->required(0, "seed"));
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype, sizes);
  tensor.storage.fill = fill;
  tensor.storage.guessed = name.starts_with("rand") && generator == nullptr;
  tensor.zero = name == "_efficientzerotensor";
  return tensor;
}

void convert(Tensor& tensor, const Expr& to) {
  const Dtype* dtype = to.is(Expr::Kind::Name) ? find_dtype(to.text) : nullptr;
  if (dtype == nullptr) {
    tensor.device = device_literal(to);
    return;
  }
  if (tensor.storage.blob)
    throw Malformed("to() cannot convert saved values; give the dtype where they are written");
  tensor.dtype = dtype->name;
  tensor.storage.bytes = tensor.extent();
}

void reshape(Tensor& tensor, const Expr& to, Symbols& symbols) {
  if (const Dtype* dtype = to.is(Expr::Kind::Name) ? find_dtype(to.text) : nullptr) {
    tensor.dtype = dtype->name;
    tensor.sizes = {tensor.storage.bytes / dtype->size};
  } else {
    tensor.sizes = symbols.evaluate_all(to);
  }
  tensor.strides = contiguous_strides(tensor.sizes);
}

void apply_method(Tensor& tensor, std::string_view method, const Expr& call, Symbols& symbols) {
  if (method == "as_strided") {
    tensor.sizes = symbols.evaluate_all(call.required(0, "size"));
    tensor.strides = symbols.evaluate_all(call.required(1, "stride"));
    if (const auto* offset = call.argument(2, "storage_offset"))
      tensor.offset = symbols.evaluate(*offset);
  } else if (one_of(method, {"view", "reshape"})) {
    reshape(tensor, call.required(0, "shape"), symbols);
  } else if (method == "to") {
    convert(tensor, call.required(0, "device"));
  } else if (one_of(method, {"cuda", "cpu"})) {
    tensor.device = method;
  } else if (method == "requires_grad_") {
    tensor.requires_grad = true;
  } else if (method == "clone") {
    tensor.leaf = !tensor.requires_grad;
  } else if (one_of(method, {"conj", "_neg_view"})) {
    (method == "conj" ? tensor.conj : tensor.neg) = true;
  } else {
    throw Malformed(fmt::format("{}() cannot be used to build an input", shorten(method, 60)));
  }
}

Input tensor_input(const Expr& expr, const Variables& variables, Reading& reading) {
  Input input = evaluate_input(expr, variables, reading);
  if (!input.tensor) throw Malformed("expected a tensor");
  return input;
}

Input evaluate_call(const Expr& call, const Variables& variables, Reading& reading) {
  const auto callee = call.callee();
  const auto name = split(callee, '.').back();
  const auto owner = std::string(callee.substr(0, callee.rfind('.')));
  if (call.items[0].is(Expr::Kind::Attribute) || (variables.contains(owner) && owner != callee)) {
    const Expr receiver{.kind = Expr::Kind::Name, .text = owner};
    Input input =
        tensor_input(callee.empty() ? call.items[0].items[0] : receiver, variables, reading);
    apply_method(*input.tensor, callee.empty() ? call.items[0].text : name, call, reading.symbols);
    return input;
  }
  if (name == "Parameter" || callee == "dynamic") {
    Input input = tensor_input(call.required(0, "data"), variables, reading);
    if (callee == "dynamic") {
      input.tensor->dynamic = reading.symbols.evaluate_all(call.required(1, "dims"));
    } else {
      input.role = Input::Role::Parameter;
      input.tensor->requires_grad = flag(call.argument(1, "requires_grad"), true);
    }
    return input;
  }
  Input input;
  if (name == "tensor") {
    input.tensor = from_data(call, reading);
  } else if (callee == "load_tensor") {
    input.tensor = from_data_file(call, reading);
  } else if (name == "rand_strided") {
    const auto* dtype = call.argument(2, "dtype");
    input.tensor = strided_tensor(call.required(0, "size"), &call.required(1, "stride"),
                                  dtype_named(dtype == nullptr ? "float32" : dtype->text), reading);
  } else if (one_of(name, {"randn", "rand", "randint", "ones", "zeros", "arange",
                           "_efficientzerotensor"})) {
    input.tensor = from_factory(call, name, reading);
  } else {
    return {.name = {}, .scalar = literal(call)};
  }
  if (const auto* device = call.argument(name == "rand_strided" ? 3 : SIZE_MAX, "device"))
    input.tensor->device = device_literal(*device);
  input.tensor->requires_grad = flag(call.keyword("requires_grad"));
  return input;
}

/// Takes `[...]` off the front of `text`, as an expression.
Expr take_bracketed(std::string_view& text) {
  const auto end = text.find(']');
  if (end == std::string_view::npos) throw Malformed("an annotation's bracket is never closed");
  Expr list = parse_expression(text.substr(0, end + 1));
  text.remove_prefix(end + 1);
  return list;
}

}  // namespace

Tensor strided_tensor(const Expr& sizes, const Expr* strides, const Dtype& dtype,
                      Reading& reading) {
  Sizes dynamic;
  Tensor tensor =
      plain_tensor(reading.new_storage_id(), dtype, reading.symbols.evaluate_all(sizes, &dynamic));
  tensor.dynamic = dynamic;
  if (strides != nullptr) tensor.strides = reading.symbols.evaluate_all(*strides);
  tensor.storage.bytes = tensor.extent();
  return tensor;
}

bool is_zero_tensor_recipe(const Expr& call) {
  if (call.callee() != "torch.autograd.grad" || call.items.size() != 3) return false;
  const Expr& sum = call.items[1];
  return sum.is(Expr::Kind::Call) && sum.items[0].is(Expr::Kind::Attribute) &&
         sum.items[0].items[0].callee() == call.items[2].text + ".sgn";
}

Input evaluate_input(const Expr& expr, const Variables& variables, Reading& reading) {
  if (expr.is(Expr::Kind::Subscript) && is_zero_tensor_recipe(expr.items[0])) {
    Input input = tensor_input(expr.items[0].items[2], variables, reading);
    input.tensor->zero = true;
    input.tensor->requires_grad = false;
    return input;
  }
  if (expr.is(Expr::Kind::Name) && variables.contains(expr.text)) return variables.at(expr.text);
  if (!expr.is(Expr::Kind::Call)) return {.name = {}, .scalar = literal(expr)};
  Input input = evaluate_call(expr, variables, reading);
  if (input.tensor) validate(*input.tensor);
  return input;
}

Input annotated_input(const Parameter& parameter, Reading& reading) {
  std::string_view text = parameter.annotation;
  Input input{.name = parameter.name};
  if (text.starts_with("Sym(")) {
    input.scalar = Arg::number(reading.symbols.evaluate(parse_expression(text.substr(3))));
    return input;
  }
  const auto bracket = text.find('[');
  if (bracket == std::string_view::npos) {
    throw Malformed(
        fmt::format("nothing describes the input {}: it has no annotation, and the script no "
                    "load_args (is the file truncated?)",
                    shorten(parameter.name, 60)));
  }
  const Dtype& dtype = dtype_named(text.substr(0, bracket));
  text.remove_prefix(bracket);
  const Expr sizes = take_bracketed(text);
  const auto strides = text.starts_with('[') ? std::optional(take_bracketed(text)) : std::nullopt;
  input.tensor = strided_tensor(sizes, strides ? &*strides : nullptr, dtype, reading);
  if (!text.empty()) input.tensor->device = text;
  validate(*input.tensor);
  return input;
}

}  // namespace fxr
