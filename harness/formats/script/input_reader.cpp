#include "harness/formats/script/input_reader.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/archive/zip.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// The `storages` folders to look in. A recorded path is usually gone after a copy.
std::vector<fs::path> store_folders(const fs::path& recorded, const Reading& reading) {
  if (const auto& given = reading.options.save_dir; !given.empty()) {
    if (!is_folder(given)) throw InputError(given, "--save-dir is not a folder");
    return {given / "storages", given / "checkpoints/storages", given};
  }
  std::vector<fs::path> folders{reading.folder / "checkpoints/storages",
                                reading.folder / "storages"};
  if (!recorded.empty()) folders.push_back(reading.folder / recorded / "storages");
  return folders;
}

/// The first symbol in `expr` that stands for a size that depends on data and is not in `known`.
const std::string* new_unbacked(const Expr& expr, const std::unordered_set<std::string>& known) {
  if (expr.text.starts_with('u') && is_symbol(expr.text) && !known.contains(expr.text))
    return &expr.text;
  for (const auto& item : expr.items) {
    if (const auto* found = new_unbacked(item, known)) return found;
  }
  return nullptr;
}

}  // namespace

InputReaderCalls::InputReaderCalls(const Expected& expected, const fs::path& save_dir,
                                   Reading& reading)
    : expected_(expected), folders_(store_folders(save_dir, reading)), reading_(reading) {}

const Input* InputReaderCalls::read(const std::string& name, const Expr& call,
                                    std::string_view line) {
  const auto method = split(call.callee(), '.').back();
  if (method == "storage") {
    storages_[name] = {.call = call, .id = reading_.new_storage_id()};
    return nullptr;
  }
  if (method == "tensor") {
    add_tensor(call);
  } else if (method == "symint") {
    add_symint(call);
  } else if (method == "const") {
    arguments_.emplace_back();
  } else if (one_of(method, {"unsupported", "opaque", "generator"})) {
    add_undescribed(line);
  } else {
    reading_.unsupported =
        fmt::format("reader.{}() is not known to this fxreduce", shorten(method, 60));
    arguments_.emplace_back();
  }
  return &arguments_.back();
}

std::string InputReaderCalls::next_name() const {
  return arguments_.size() < expected_.parameters.size()
             ? expected_.parameters[arguments_.size()].name
             : fmt::format("input {}", arguments_.size() + 1);
}

std::string InputReaderCalls::next_symbol() const {
  if (arguments_.size() >= expected_.annotated.size()) return "";
  const auto& annotation = expected_.annotated[arguments_.size()].annotation;
  return annotation.starts_with("Sym(") ? annotation.substr(4, annotation.size() - 5) : "";
}

Input InputReaderCalls::computed(const Expr& expr) {
  Input input{.name = {}, .scalar = reading_.symbols.scalar(expr)};
  reading_.symbols.follow_guesses(input, {&expr});
  if (input.scalar.is(Arg::Kind::Int) && input.scalar.integer > 1)
    symints_.insert(input.scalar.integer);
  return input;
}

void InputReaderCalls::add_guess(const Arg& value) {
  arguments_.push_back({.name = {}, .scalar = value, .guessed = {{next_name(), value}}});
}

void InputReaderCalls::add_undescribed(std::string_view line) {
  const auto type = line.substr(std::min(line.rfind("<class '"), line.size()));
  const bool truth = contains_any(type, {"SymBool'", "'bool'"});
  if (!truth && !contains_any(type, {"SymFloat'", "'float'"})) {
    if (expected_.used.contains(next_name())) {
      reading_.unsupported = fmt::format("the input {} is an object that torch did not save",
                                         shorten(next_name(), 60));
    }
    arguments_.emplace_back();
  } else if (const auto symbol = next_symbol(); !symbol.empty()) {
    arguments_.push_back(computed(parse_expression(symbol)));
  } else {
    add_guess(truth ? Arg::boolean(true) : Arg::floating(1));
  }
}

void InputReaderCalls::add_symint(const Expr& call) {
  const Expr& given = call.required(0, "val");
  const auto* written = call.keyword("expr");
  const auto symbol =
      written == nullptr || is_none(*written) ? next_symbol() : text_literal(*written);
  if (is_none(given) && symbol.empty()) {
    unknown_sizes_.push_back(arguments_.size());
    return add_guess(Arg::number(kInventedSize));
  }
  const Arg value =
      arguments_.emplace_back(computed(is_none(given) ? parse_expression(symbol) : given)).scalar;
  if (!value.is(Arg::Kind::Int)) return;
  if (is_symbol(symbol)) reading_.symbols.bind(symbol, value.integer);
  if (symbol.empty() && given.is(Expr::Kind::Literal)) reading_.symbols.offer(value.integer);
}

/// torch passes a size just ahead of the first tensor that has it.
void InputReaderCalls::pair_unknown_sizes(const Expr& shape, const Tensor& tensor) {
  for (std::size_t dim = 0; shape.value.is_sequence() && dim < shape.items.size(); ++dim) {
    const auto* symbol = new_unbacked(shape.items[dim], paired_);
    if (symbol == nullptr || unknown_sizes_.empty()) continue;
    paired_.insert(*symbol);
    Input& size = arguments_[unknown_sizes_.front()];
    unknown_sizes_.pop_front();
    size.scalar = size.guessed.begin()->second = Arg::number(tensor.sizes[dim]);
  }
}

void InputReaderCalls::add_tensor(const Expr& call) {
  const auto declared = storages_.find(call.required(0, "storage").text);
  if (declared == storages_.end()) throw Malformed("this tensor's storage is not defined");
  const Expr& storage = declared->second.call;
  const auto* dtype = call.keyword("dtype");
  Tensor out = strided_tensor(call.required(1, "shape"), call.argument(2, "stride"),
                              dtype_named(dtype == nullptr ? "float32" : dtype->text), reading_);
  if (const auto* offset = call.keyword("storage_offset"))
    out.offset = reading_.symbols.evaluate(*offset);
  if (const auto* device = storage.keyword("device")) out.device = device_literal(*device);
  out.requires_grad = flag(call.keyword("requires_grad"));
  out.leaf = !out.requires_grad || flag(call.keyword("is_leaf"));
  out.conj = flag(call.keyword("conj"));
  out.neg = flag(call.keyword("neg"));
  out.storage.id = declared->second.id;
  // The size is evaluated last, because symbols take their values in the order of dimensions.
  out.storage.bytes = reading_.symbols.evaluate(storage.required(1, "nbytes"));
  if (!reading_.symbols.invented().empty())
    out.storage.bytes = std::max(out.storage.bytes, out.extent());
  validate(out);
  attach_data(out.storage, storage.required(0, "storage_hash").value.text);
  pair_unknown_sizes(call.required(1, "shape"), out);
  const Expr* strides = call.argument(2, "stride");
  reading_.symbols.follow_guesses(
      arguments_.emplace_back(Input{.name = {}, .tensor = std::move(out)}),
      {&call.required(1, "shape"), strides == nullptr || is_none(*strides) ? nullptr : strides,
       call.keyword("storage_offset")});
}

void InputReaderCalls::attach_data(Storage& storage, const std::string& name) {
  if (!std::ranges::all_of(name, is_word))
    throw Malformed(python_string(shorten(name, 60)) + " is not a storage name");
  for (const auto& folder : folders_) {
    const auto path = folder / name;
    if (name.empty() || !is_file(path)) continue;
    const Zip saved(path, reading_.options.store);
    const Storage data = saved.locate("data/0");
    if (data.bytes < storage.bytes) {
      throw Malformed(fmt::format("{} holds {} bytes, but this storage has {}", path.string(),
                                  data.bytes, storage.bytes));
    }
    storage.blob = data.blob;
    storage.guessed = false;
    return;
  }
  if (!name.empty()) {
    reading_.loaded.warn(reading_.file +
                         ": its saved data was not found; put its checkpoints folder beside it, "
                         "or pass --save-dir");
  }
}

void InputReaderCalls::mark_dynamic(std::vector<Input>& inputs) const {
  const auto is_marked = [](const Input& input) {
    return input.tensor && !input.tensor->dynamic.empty();
  };
  if (std::ranges::any_of(inputs, is_marked)) return;
  for (auto& input : inputs) {
    for (std::int64_t dim = 0; input.tensor && dim < std::ssize(input.tensor->sizes); ++dim) {
      if (symints_.contains(input.tensor->sizes[dim])) input.tensor->dynamic.push_back(dim);
    }
  }
}

}  // namespace fxr
