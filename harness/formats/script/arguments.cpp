#include "harness/formats/script/arguments.hpp"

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

/// Follows the statements that build the arguments.
class ArgumentReader {
 public:
  ArgumentReader(const std::vector<Parameter>& annotations, const fs::path& save_dir,
                 Reading& reading)
      : annotations_(annotations), folders_(store_folders(save_dir, reading)), reading_(reading) {}

  void read(const Line& line) {
    at_line(reading_.file, line, [&] {
      for (const auto& statement : parse_statements(line.text)) read(statement);
    });
  }

  /// The plain form of a repro.py builds each argument at the top level, under its parameter's
  /// name.
  std::vector<Input> plain_arguments(const Outline& outline, std::size_t forward) {
    const auto parameters = at_line(reading_.file, outline.lines[forward],
                                    [&] { return parse_parameters(outline.lines[forward].text); });
    for (const auto index : outline.statements) {
      const Line& line = outline.lines[index];
      const auto name = trim(line.text.substr(0, line.text.find('=')));
      const bool is_storage = name.starts_with('s') && is_identifier(name) && is_digit(name.back());
      if (is_storage || std::ranges::count(parameters, name, &Parameter::name) > 0) read(line);
    }
    for (const auto& parameter : parameters) {
      if (variables_.contains(parameter.name)) arguments_.push_back(variables_.at(parameter.name));
    }
    return finish();
  }

  std::vector<Input> finish() {
    // Where sizes are written as plain numbers, the symbolic ones are those passed separately.
    const bool marked = std::ranges::any_of(arguments_, [](const Input& input) {
      return input.tensor && !input.tensor->dynamic.empty();
    });
    for (auto& input : arguments_) {
      for (std::int64_t dim = 0; !marked && input.tensor && dim < std::ssize(input.tensor->sizes);
           ++dim) {
        if (symints_.contains(input.tensor->sizes[dim])) input.tensor->dynamic.push_back(dim);
      }
    }
    return std::move(arguments_);
  }

 private:
  void read(const Statement& statement) {
    const Expr& value = statement.value;
    const auto name = statement.targets.empty() ? "" : statement.targets[0].text;
    if (value.callee() == "reader.storage") {
      storages_[name] = {.call = value, .id = reading_.new_storage_id()};
    } else if (value.callee().starts_with("reader.")) {
      arguments_.push_back(variables_[name] = reader_call(value));
    } else if (name == "args" || statement.kind == Statement::Kind::Return) {
      if (!value.value.is_sequence()) throw Malformed("expected a list of inputs");
      arguments_.clear();
      for (const auto& item : value.items) arguments_.push_back(listed(item));
    } else if (!name.empty()) {
      variables_[name] = evaluate_input(value, variables_, reading_);
    }
  }

  /// An entry of `args`: a value, or `(shape, stride, dtype, device[, requires_grad])`.
  Input listed(const Expr& item) {
    if (!item.value.is(Arg::Kind::Tuple) || item.items.size() < 4)
      return evaluate_input(item, variables_, reading_);
    Tensor tensor =
        strided_tensor(item.items[0], &item.items[1], dtype_named(item.items[2].text), reading_);
    tensor.device = device_literal(item.items[3]);
    tensor.requires_grad = item.items.size() > 4 && flag(&item.items[4]);
    validate(tensor);
    return {.name = {}, .tensor = tensor};
  }

  Input reader_call(const Expr& call) {
    const auto method = call.callee().substr(7);
    if (method == "tensor") return {.name = {}, .tensor = tensor(call)};
    if (method == "symint") return {.name = {}, .scalar = symint(call)};
    if (method != "const") {
      reading_.loaded.warn(fmt::format("{}: input {} is not a tensor or a size; None is passed",
                                       reading_.file, arguments_.size() + 1));
    }
    return {};
  }

  Arg symint(const Expr& call) {
    const Expr& given = call.required(0, "val");
    if (given.value.is(Arg::Kind::Float) || given.value.is(Arg::Kind::Bool)) return given.value;
    const auto* written = call.keyword("expr");
    std::string symbol = written == nullptr ? "" : text_literal(*written);
    if (symbol.empty() && arguments_.size() < annotations_.size()) {
      const auto& annotation = annotations_[arguments_.size()].annotation;
      if (annotation.starts_with("Sym(")) symbol = annotation.substr(4, annotation.size() - 5);
    }
    const bool unknown = given.is(Expr::Kind::Literal) && given.value.is(Arg::Kind::None);
    const auto value = reading_.symbols.evaluate(
        unknown ? parse_expression(symbol.empty() ? "u0" : symbol) : given);
    if (is_symbol(symbol)) reading_.symbols.bind(symbol, value);
    if (symbol.empty() && given.is(Expr::Kind::Literal)) reading_.symbols.offer(value);
    if (value > 1) symints_.insert(value);
    return Arg::number(value);
  }

  Tensor tensor(const Expr& call) {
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
    return out;
  }

  void attach_data(Storage& storage, const std::string& name) {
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

  struct Declared {
    Expr call;
    std::string id;
  };

  const std::vector<Parameter>& annotations_;
  std::vector<fs::path> folders_;
  Reading& reading_;
  std::map<std::string, Declared> storages_;
  Variables variables_;
  std::unordered_set<std::int64_t> symints_;
  std::vector<Input> arguments_;
};

bool builds_arguments(std::string_view text) {
  return contains_any(text, {"reader.storage(", "reader.tensor(", "reader.symint("}) ||
         (text.starts_with("args") && trim(text.substr(4)).starts_with("= [") &&
          !contains(text, " in args"));
}

}  // namespace

std::vector<Input> read_arguments(const Outline& outline, std::size_t forward,
                                  const std::vector<Parameter>& annotations,
                                  const fs::path& save_dir, Reading& reading) {
  ArgumentReader reader(annotations, save_dir, reading);
  for (const auto* name : {"load_args", "make_inputs"}) {
    if (!outline.functions.contains(name)) continue;
    const Lines block = block_under(outline.lines, outline.functions.at(name));
    for (std::size_t i = 0; i < block.size(); i += 1 + block_under(block, i).size()) {
      if (!block[i].text.starts_with("if ") && block[i].text != "pass") reader.read(block[i]);
    }
    return reader.finish();
  }
  if (outline.functions.contains("forward")) return reader.plain_arguments(outline, forward);
  bool listed = false;
  for (const auto index : outline.statements) {
    if (!builds_arguments(outline.lines[index].text)) continue;
    reader.read(outline.lines[index]);
    listed = true;
  }
  if (listed) return reader.finish();
  return at_line(reading.file, outline.lines[forward], [&] {
    std::vector<Input> inputs;
    for (const auto& parameter : parse_parameters(outline.lines[forward].text))
      inputs.push_back(annotated_input(parameter, reading));
    return inputs;
  });
}

}  // namespace fxr
