#include "harness/formats/script/tensors.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

const Dtype& dtype_keyword(const Expr& call, std::string_view otherwise) {
  const auto* given = call.keyword("dtype");
  return dtype_named(given == nullptr || is_none(*given) ? otherwise : given->text);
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

/// The sizes from `position` on, whether they are written `(2, 3)` or `2, 3`.
Sizes sizes_from(const Expr& call, std::size_t position, Symbols& symbols) {
  const Expr& first = call.required(position, "size");
  if (first.value.is_sequence() || first.callee() == "torch.Size")
    return symbols.evaluate_all(first);
  Sizes sizes;
  for (const Expr* size = &first; size != nullptr; size = call.argument(++position))
    sizes.push_back(symbols.evaluate(*size));
  return sizes;
}

/// For `full` and `arange`, where no Fill gives their values.
Tensor from_series(Sizes sizes, const Arg& first, std::int64_t step, const Dtype& dtype,
                   Reading& reading) {
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype, std::move(sizes));
  count_copies(reading.written_out, tensor.elements());
  std::string bytes;
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    encode_element(
        dtype,
        step == 0 ? first : Arg::number(checked_add(first.integer, checked_multiply(i, step))),
        bytes);
  }
  tensor.storage.blob = reading.options.store.put(bytes);
  tensor.storage.guessed = false;
  return tensor;
}

Tensor from_range(const Expr& call, Reading& reading) {
  const auto number = [&](const Expr* given, std::int64_t otherwise) {
    if (given != nullptr && given->value.is(Arg::Kind::Float))
      throw Malformed("arange() can only build an input from integers");
    return given == nullptr ? otherwise : reading.symbols.evaluate(*given);
  };
  const Expr* last = call.argument(1, "end");
  const auto start = number(last == nullptr ? nullptr : call.argument(0, "start"), 0);
  const auto end = number(last == nullptr ? &call.required(0, "end") : last, 0);
  const auto step = number(call.argument(2, "step"), 1);
  if (step < 1) throw Malformed("arange() can only build an input that counts up");
  const Sizes sizes{checked_add(checked_add(end, -start), step - 1) / step};
  const Dtype& dtype = dtype_keyword(call, "int64");
  if (start != 1 || step != 1) return from_series(sizes, Arg::number(start), step, dtype, reading);
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype, sizes);
  tensor.storage.fill.kind = Fill::Kind::Ramp;
  tensor.storage.guessed = false;
  return tensor;
}

Tensor from_full(const Expr& call, Reading& reading) {
  const Arg value = literal(call.required(1, "fill_value"));
  const auto* inferred =
      value.is(Arg::Kind::Int) ? "int64" : (value.is(Arg::Kind::Bool) ? "bool" : "float32");
  return from_series(reading.symbols.evaluate_all(call.required(0, "size")), value, 0,
                     dtype_keyword(call, inferred), reading);
}

Tensor from_integers(const Expr& call, Reading& reading) {
  Symbols& symbols = reading.symbols;
  const Expr* second = call.argument(1, "high");
  const bool ranged =
      second != nullptr && !second->value.is_sequence() && second->callee() != "torch.Size";
  const Expr* low = ranged ? call.argument(0, "low") : nullptr;
  Tensor tensor = plain_tensor(reading.new_storage_id(), dtype_keyword(call, "int64"),
                               symbols.evaluate_all(call.required(ranged ? 2 : 1, "size")));
  const Fill fill{.seed = reading.storages,
                  .low = low == nullptr ? 0 : symbols.evaluate(*low),
                  .high = symbols.evaluate(ranged ? *second : call.required(0, "high"))};
  if (fill.high <= fill.low) throw Malformed("randint() has an empty range");
  // torch writes `randint(1, ...)` for a constant whose values it leaves out.
  tensor.storage.guessed = !ranged && fill.high == 1;
  if (!tensor.storage.guessed) tensor.storage.fill = fill;
  return tensor;
}

Tensor from_factory(const Expr& call, std::string_view name, Reading& reading) {
  if (name == "arange") return from_range(call, reading);
  if (name == "full") return from_full(call, reading);
  Tensor tensor = name == "randint"
                      ? from_integers(call, reading)
                      : plain_tensor(reading.new_storage_id(), dtype_keyword(call, "float32"),
                                     sizes_from(call, 0, reading.symbols));
  if (!name.starts_with("rand") && name != "empty") {
    tensor.storage.fill = {.kind = Fill::Kind::Constant, .low = name == "ones" ? 1 : 0};
    tensor.storage.guessed = false;
  }
  if (const auto* generator = call.keyword("generator")) {
    tensor.storage.fill.seed = reading.symbols.evaluate(generator->required(0, "seed"));
    tensor.storage.guessed = false;
  }
  tensor.zero = name == "_efficientzerotensor";
  return tensor;
}

void reshape(Tensor& tensor, const Expr& call, Symbols& symbols) {
  const Expr& to = call.required(0, "shape");
  if (const Dtype* dtype = to.is(Expr::Kind::Name) ? find_dtype(to.text) : nullptr) {
    tensor.dtype = dtype->name;
    tensor.sizes = {tensor.storage.bytes / dtype->size};
  } else {
    const auto elements = tensor.elements();
    tensor.sizes =
        call.argument(0) == nullptr ? symbols.evaluate_all(to) : sizes_from(call, 0, symbols);
    if (const auto open = std::ranges::find(tensor.sizes, -1); open != tensor.sizes.end()) {
      *open = 1;
      *open = elements / std::max<std::int64_t>(tensor.elements(), 1);
    }
  }
  tensor.strides = contiguous_strides(tensor.sizes);
}

void reorder(Tensor& tensor, std::string_view method, const Expr& call, Symbols& symbols) {
  const auto rank = std::ssize(tensor.sizes);
  auto dims = method == "t" ? Sizes{0, -1} : sizes_from(call, 0, symbols);
  for (auto& dim : dims) {
    if (dim < -rank || dim >= rank) throw Malformed(fmt::format("there is no dimension {}", dim));
    dim = (dim + rank) % rank;
  }
  if (std::ssize(dims) != (method == "permute" ? rank : 2))
    throw Malformed(fmt::format("{}() has the wrong number of dimensions", method));
  for (Sizes* values : {&tensor.sizes, &tensor.strides}) {
    const Sizes before = *values;
    if (method != "permute") std::swap(values->at(dims[0]), values->at(dims[1]));
    for (std::int64_t i = 0; method == "permute" && i < rank; ++i)
      values->at(i) = before.at(dims[i]);
  }
}

/// Follows a `memory_format` keyword, or else lays the tensor out densely if `always`.
void lay_out(Tensor& tensor, const Expr& call, bool always) {
  const Expr* format = call.keyword("memory_format");
  if (format == nullptr ? !always : format->text == "torch.preserve_format") return;
  Sizes strides = contiguous_strides(tensor.sizes);
  if (format != nullptr && contains(format->text, "channels_last") && strides.size() > 3) {
    Sizes order = tensor.sizes;
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    strides = contiguous_strides(order);
    std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  }
  if (strides == tensor.strides) return;
  if (tensor.storage.blob) throw Malformed("saved values cannot be given another layout");
  tensor.strides = strides;
  tensor.offset = 0;
  tensor.storage.bytes = tensor.extent();
}

void apply_method(Tensor& tensor, std::string_view method, const Expr& call, Reading& reading) {
  Symbols& symbols = reading.symbols;
  if (method == "as_strided") {
    tensor.sizes = symbols.evaluate_all(call.required(0, "size"));
    tensor.strides = symbols.evaluate_all(call.required(1, "stride"));
    if (const auto* offset = call.argument(2, "storage_offset"))
      tensor.offset = symbols.evaluate(*offset);
  } else if (one_of(method, {"view", "reshape"})) {
    reshape(tensor, call, symbols);
  } else if (one_of(method, {"t", "transpose", "permute"})) {
    reorder(tensor, method, call, symbols);
  } else if (Placement::knows(method) || method == "contiguous") {
    const Tensor before = tensor;
    Placement placement;
    if (method != "contiguous") placement.note(method, call);
    placement.apply(tensor, reading.options.store);
    lay_out(tensor, call, method == "contiguous");
    if (tensor.dtype != before.dtype || tensor.device != before.device ||
        tensor.strides != before.strides)
      tensor.storage.id = reading.new_storage_id();
  } else if (one_of(method, {"requires_grad_", "detach"})) {
    tensor.requires_grad = method != "detach" && flag(call.argument(0, "requires_grad"), true);
    tensor.leaf |= !tensor.requires_grad;
  } else if (method == "clone") {
    tensor.leaf = !tensor.requires_grad;
    tensor.storage.id = reading.new_storage_id();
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
  if (const auto method = method_call(call);
      method && (callee.empty() || variables.contains(method->receiver.text))) {
    Input input = tensor_input(method->receiver, variables, reading);
    apply_method(*input.tensor, method->method, call, reading);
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
  } else if (one_of(name, {"rand_strided", "empty_strided"})) {
    const auto* dtype = call.argument(2, "dtype");
    input.tensor = strided_tensor(call.required(0, "size"), &call.required(1, "stride"),
                                  dtype_named(dtype == nullptr ? "float32" : dtype->text), reading);
  } else if (one_of(name, {"randn", "rand", "randint", "ones", "zeros", "empty", "full", "arange",
                           "_efficientzerotensor"})) {
    input.tensor = from_factory(call, name, reading);
  } else {
    return {.name = {}, .scalar = literal(call)};
  }
  if (const auto* device = call.argument(name == "rand_strided" ? 3 : SIZE_MAX, "device");
      device != nullptr && !is_none(*device))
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
  if (strides != nullptr && !is_none(*strides))
    tensor.strides = reading.symbols.evaluate_all(*strides);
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
  if (expr.is(Expr::Kind::Name) && is_symbol(expr.text))
    return {.name = {}, .scalar = reading.symbols.scalar(expr)};
  if (!expr.is(Expr::Kind::Call)) return {.name = {}, .scalar = literal(expr)};
  Input input = evaluate_call(expr, variables, reading);
  if (input.tensor) validate(*input.tensor);
  return input;
}

Input annotated_input(const Parameter& parameter, Reading& reading) {
  std::string_view text = parameter.annotation;
  Input input{.name = parameter.name};
  if (text.starts_with("Sym(")) {
    const Expr value = parse_expression(text.substr(3));
    input.scalar = reading.symbols.scalar(value);
    reading.symbols.follow_guesses(input, {&value});
    return input;
  }
  // The generator of a checkpointed op has no annotation, and the op is read without it.
  if (text.empty() && contains(parameter.name, "rng_state")) return input;
  if (const auto open = text.find('('); open < text.find('[') && text.ends_with(')')) {
    const auto type = text.substr(0, open);
    if (type == "Parameter") input.role = Input::Role::Parameter;
    if (!one_of(type, {"Parameter", "Buffer", "FunctionalTensor"}))
      reading.unsupported = fmt::format("{} is a {}, and tensor subclasses cannot be rebuilt",
                                        shorten(parameter.name, 60), shorten(type, 60));
    text = text.substr(open + 1, text.size() - open - 2);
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
  // The placements of a DTensor follow a comma.
  text = text.substr(0, text.find(','));
  if (!text.empty()) input.tensor->device = text;
  validate(*input.tensor);
  reading.symbols.follow_guesses(input, {&sizes, strides ? &*strides : nullptr});
  return input;
}

}  // namespace fxr
