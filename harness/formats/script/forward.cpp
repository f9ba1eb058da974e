#include "harness/formats/script/forward.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/unsupported.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// The name under which the IR knows a function that FX prints as `callee`.
std::string normal_target(std::string_view callee) {
  if (callee.starts_with("torch.ops.")) return std::string(callee);
  if (callee.starts_with("_operator")) callee.remove_prefix(1);
  if (callee == "torch._C._autograd._get_data_attr") return "attribute.data";
  if (one_of(callee, {"abs", "round", "int", "float", "min", "max"}))
    return "builtins." + std::string(callee);
  // FX joins a function from outside torch to its module's name: `math_floor`.
  for (const std::string_view module : {"math_", "operator_"}) {
    if (callee.starts_with(module))
      return fmt::format("{}.{}", module.substr(0, module.size() - 1),
                         callee.substr(module.size()));
  }
  for (const std::string_view space : {"aten.", "prims."}) {
    if (callee.starts_with(space)) return "torch.ops." + std::string(callee);
  }
  if (callee.starts_with("F.")) return "torch.nn.functional" + std::string(callee.substr(1));
  if (callee.starts_with("nn.functional.")) return "torch." + std::string(callee);
  const auto name = std::string(split(callee, '.').back());
  const auto module = callee.substr(0, callee.size() - name.size());
  if (one_of(module, {"torch.Tensor.", "torch._tensor.Tensor.", "torch._C.TensorBase.",
                      "torch._C._TensorBase."}))
    return "." + name;
  if (one_of(module, {"torch._VF.", "torch._C._VariableFunctions."}) ||
      (name.starts_with("sym_") && one_of(module, {"", "torch.fx.experimental.symbolic_shapes."})))
    return "torch." + name;
  return std::string(callee);
}

/// Calls that compute nothing: they count uses, check an exported module's inputs, or make a
/// context that nothing reads.
bool is_idle(std::string_view callee) {
  return one_of(callee, {"torch._C._log_api_usage_once", "self._guards_fn",
                         "torch.autograd.function.FunctionCtx"});
}

std::size_t arg_count(const Arg& arg) {
  constexpr std::size_t kBytesOfAnItem = 64;
  std::size_t count = 0;
  walk(arg, [&](const Arg& part) { count += 1 + part.text.size() / kBytesOfAnItem; });
  return count;
}

std::size_t arg_depth(const Arg& arg) {
  std::size_t depth = 0;
  for (const auto& item : arg.items) depth = std::max(depth, 1 + arg_depth(item));
  return depth;
}

/// `path:34 in forward, code: x + 1` becomes `path:34: x + 1`.
std::string source_from_comment(std::string_view comment) {
  const auto code = comment.find(", code: ");
  const auto place = comment.substr(0, std::min(code, comment.find(" in ")));
  return code == std::string_view::npos ? std::string(place)
                                        : fmt::format("{}: {}", place, comment.substr(code + 8));
}

/// A member of an enum of torch, such as `torch.nn.functional.ScalingType.TensorWise`.
bool is_enumerator(std::string_view name) {
  const auto parts = split(name, '.');
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_identifier)) return false;
  const auto type = parts[parts.size() - 2];
  return (parts.size() == 2 || parts[0] == "torch") &&
         (type.ends_with("Type") || type.ends_with("Backend") || type.ends_with("ReduceOp"));
}

class FunctionReader {
 public:
  FunctionReader(const Surroundings& surroundings, Reading& reading)
      : surroundings_(surroundings), reading_(reading) {}

  /// Call it after `declare`. Growing the tables step by step would copy them many times.
  void reserve(std::size_t statements) {
    graph_.nodes.reserve(statements);
    scope_.reserve(graph_.inputs.size() + statements);
  }

  void declare(const Parameter& parameter) {
    Input input{.name = namer_.unique(parameter.name)};
    if (parameter.annotation.ends_with("Parameter")) input.role = Input::Role::Parameter;
    scope_[parameter.name] = Arg::ref(input.name);
    graph_.inputs.push_back(std::move(input));
  }

  /// Returns true at the function's `return`.
  bool read(const Line& line) {
    source_ = source_from_comment(line.comment);
    if (line.text == "pass") return false;
    for (const auto& statement : parse_statements(line.text)) {
      if (statement.kind == Statement::Kind::Expression && !statement.annotation.empty()) continue;
      if (statement.kind == Statement::Kind::Return) {
        wanted_name_ = "result";
        set_outputs(value(statement.value));
        return true;
      }
      const bool named = !statement.targets.empty() && statement.targets[0].is(Expr::Kind::Name);
      wanted_name_ = named ? statement.targets[0].text : "value";
      const Arg result = value(statement.value);
      for (const auto& target : statement.targets) assign(target, result);
    }
    return false;
  }

  Graph finish() { return std::move(graph_); }

 private:
  void set_outputs(Arg result) {
    graph_.single_output = !result.is_sequence() && !result.is(Arg::Kind::None);
    graph_.outputs =
        graph_.single_output ? std::vector{std::move(result)} : std::move(result.items);
  }

  void assign(const Expr& target, const Arg& result) {
    if (target.is(Expr::Kind::Subscript)) {
      wanted_name_ = "setitem";
      emit({.name = {},
            .target = "operator.setitem",
            .args = {value(target.items[0]), value(target.items[1]), result}});
    } else if (target.value.is_sequence()) {
      for (std::size_t i = 0; i < target.items.size(); ++i) {
        wanted_name_ = "item";
        if (result.is_sequence() && result.items.size() == target.items.size()) {
          assign(target.items[i], result.items[i]);
          continue;
        }
        assign(target.items[i],
               emit({.name = {},
                     .target = std::string(kGetItem),
                     .args = {result, Arg::number(static_cast<std::int64_t>(i))}}));
      }
    } else if (!target.is(Expr::Kind::Name) || contains(target.text, ".")) {
      throw Malformed("a graph may only assign to variables");
    } else if (result.is(Arg::Kind::None)) {
      // `a = None` only frees a value. Keeping the binding lets a reordered script still be read.
      scope_[target.text];
    } else if (arg_depth(result) > kMaxNesting) {
      throw Malformed(fmt::format("a list is nested over the limit of {} levels", kMaxNesting));
    } else {
      scope_[target.text] = copy_of(result);
    }
  }

  Arg copy_of(const Arg& known) {
    if (!known.is(Arg::Kind::Ref)) count_copies(copied_, arg_count(known));
    return known;
  }

  [[nodiscard]] const Arg* in_scope(const std::string& name) const {
    const auto found = scope_.find(name);
    return found == scope_.end() ? nullptr : &found->second;
  }

  Arg value(const Expr& expr) {
    if (const Arg* known = expr.is(Expr::Kind::Name) ? in_scope(expr.text) : nullptr)
      return copy_of(*known);
    return literal(expr, [this](const Expr& part) { return computed(part); });
  }

  Arg computed(const Expr& expr) {
    if (expr.is(Expr::Kind::Name) && !scope_.contains(expr.text) &&
        reading_.definitions.find(expr.text) != nullptr) {
      const Expr constant = reading_.definitions.resolved(expr);
      return literal(constant, [this](const Expr& part) { return reading_.symbols.scalar(part); });
    }
    if (expr.is(Expr::Kind::Name)) return lookup(expr.text);
    if (expr.is(Expr::Kind::Call)) return call(expr);
    Node node;
    if (expr.is(Expr::Kind::Attribute)) node.target = "attribute." + expr.text;
    if (expr.is(Expr::Kind::Operator)) node.target = "operator." + expr.text;
    if (expr.is(Expr::Kind::Subscript)) node.target = kGetItem;
    if (node.target.empty()) throw Malformed("a graph cannot hold this kind of expression");
    for (const auto& item : expr.items) node.args.push_back(value(item));
    return emit(std::move(node));
  }

  Arg lookup(const std::string& name) {
    if (const Arg* known = in_scope(name)) return copy_of(*known);
    if (const auto body = surroundings_.bodies.find(name); body != surroundings_.bodies.end()) {
      return Arg::named(Arg::Kind::Body, body->second);
    }
    if (const auto constant = surroundings_.constants.find(name);
        constant != surroundings_.constants.end()) {
      if (!constant->second.tensor) return copy_of(constant->second.scalar);
      Input input = constant->second;
      input.name = namer_.unique(std::string(split(name, '.').back()));
      if (input.role != Input::Role::Parameter) input.role = Input::Role::Constant;
      graph_.inputs.push_back(input);
      return scope_[name] = Arg::ref(input.name);
    }
    const auto dot = name.find('.');
    if (dot == std::string::npos || !scope_.contains(name.substr(0, dot))) {
      if (name == "NoneType" || surroundings_.layers.contains(name) || is_enumerator(name)) {
        reading_.unsupported =
            "the graph passes " + shorten(name, 80) + ", which is not plain data";
        return {};
      }
      throw Malformed(python_string(shorten(name, 80)) + " is not defined");
    }
    Arg result = scope_[name.substr(0, dot)];
    for (const auto part : split(std::string_view(name).substr(dot + 1), '.')) {
      result = emit({.name = {}, .target = "attribute." + std::string(part), .args = {result}});
    }
    return result;
  }

  Arg call(const Expr& expr) {
    const std::string callee(expr.callee());
    const auto dot = callee.rfind('.');
    Node node{.name = {}, .target = normal_target(callee)};
    if (callee == "torch.ops.debugprims.load_tensor.default") return offloaded(expr);
    if (is_idle(callee)) return {};
    if (callee == "pytree.tree_unflatten") return value(expr.required(0, "leaves"));
    if (callee == "getattr") {
      return emit({.name = {},
                   .target = "attribute." + text_literal(expr.required(1, "name")),
                   .args = {value(expr.required(0, "object"))}});
    }
    if (expr.items[0].is(Expr::Kind::Attribute)) {
      node.target = "." + expr.items[0].text;
      node.args.push_back(value(expr.items[0].items[0]));
    } else if (dot != std::string::npos && scope_.contains(callee.substr(0, callee.find('.')))) {
      node.target = callee.substr(dot);
      node.args.push_back(lookup(callee.substr(0, dot)));
    } else if (callee.starts_with("self.")) {
      return call_layer(callee, expr);
    }
    add_arguments(expr, node);
    if (node.target == "torch.ops.higher_order.graphsafe_run_with_rng_state")
      return without_generator(std::move(node));
    return emit(std::move(node));
  }

  void add_arguments(const Expr& expr, Node& node) {
    node.args.reserve(node.args.size() + expr.items.size() - 1);
    for (std::size_t i = 1; i < expr.items.size(); ++i) {
      const Expr& item = expr.items[i];
      if (item.is(Expr::Kind::Keyword)) {
        node.kwargs.emplace_back(keyword_name(item.text), value(item.items[0]));
      } else {
        node.args.push_back(value(item));
      }
    }
  }

  std::string keyword_name(const std::string& name) {
    if (is_identifier(name) || !is_identifier(name + "_")) return name;
    reading_.unsupported = "the graph passes " + name + "=, which Python does not allow";
    return name + "_";
  }

  /// A checkpointed random op on a GPU is given a generator, which no dump holds. This is the form
  /// that torch uses for it on other devices.
  Arg without_generator(Node node) {
    reading_.loaded.warn(reading_.file +
                         ": its generators were not saved; their ops use the default one");
    std::erase_if(node.kwargs, [](const auto& keyword) { return keyword.first == "rng_state"; });
    node.target = "torch.ops.higher_order.run_and_save_rng_state";
    return emit({.name = {},
                 .target = std::string(kGetItem),
                 .args = {emit(std::move(node)), Arg::number(1)}});
  }

  Arg call_layer(const std::string& callee, const Expr& expr) {
    const auto layer = surroundings_.layers.find(callee);
    if (layer == surroundings_.layers.end() && !surroundings_.bodies.contains(callee)) {
      throw Malformed(
          fmt::format("{} is a module that cannot be rebuilt from this script; capture the program "
                      "instead: fxreduce minify -o out -- python app.py",
                      shorten(callee, 60)));
    }
    Node given{.name = {}, .target = std::string(kLostLayer) + callee.substr(5)};
    add_arguments(expr, given);
    if (layer == surroundings_.layers.end() || !layer->second) return emit(std::move(given));
    if (given.args.empty()) throw Malformed(shorten(callee, 60) + "() lacks its input");
    count_copies(copied_, layer->second->size());
    for (Node node : *layer->second) {
      for (auto& arg : node.args) {
        if (arg.is(Arg::Kind::Ref)) arg = lookup(arg.text);
      }
      node.args.insert(node.args.begin(), given.args.begin(), given.args.end());
      node.kwargs.insert(node.kwargs.end(), given.kwargs.begin(), given.kwargs.end());
      given = {.name = {}, .target = {}, .args = {emit(std::move(node))}};
    }
    return given.args[0];
  }

  /// A value that PyTorch's minifier moved to disk. It becomes an input.
  Arg offloaded(const Expr& expr) {
    Input input{.name = namer_.unique(wanted_name_)};
    input.tensor = strided_tensor(expr.required(1, "size"), &expr.required(2, "stride"),
                                  dtype_named(expr.required(3, "dtype").text), reading_);
    input.tensor->device = device_literal(expr.required(4, "device"));
    validate(*input.tensor);
    graph_.inputs.push_back(input);
    return Arg::ref(input.name);
  }

  Arg emit(Node node) {
    validate(node, reading_.options.allow_code);
    node.name = namer_.unique(wanted_name_);
    node.source = source_;
    graph_.nodes.push_back(std::move(node));
    return Arg::ref(graph_.nodes.back().name);
  }

  const Surroundings& surroundings_;
  Reading& reading_;
  Graph graph_;
  Namer namer_;
  NameMap<Arg> scope_;
  std::string wanted_name_;
  std::string source_;
  std::size_t copied_ = 0;
};

}  // namespace

Signature read_signature(Lines all, std::size_t header, const std::string& file) {
  Signature signature{
      .parameters = at_line(file, all[header], [&] { return parse_parameters(all[header].text); }),
      .body = block_under(all, header)};
  std::map<std::string, std::string> annotations;
  std::vector<Parameter> unpacked;
  const auto unpacks = [&](const Statement& statement) {
    const auto callee = statement.value.callee();
    if (statement.kind == Statement::Kind::Expression) {
      annotations[statement.value.text] = statement.annotation;
      return !statement.annotation.empty() || callee.ends_with("_list.clear");
    }
    if (statement.targets.empty()) return false;
    const Expr& target = statement.targets[0];
    if (callee == "next") unpacked.push_back({target.text, statement.annotation});
    if (callee != "fx_pytree.tree_flatten_spec") return one_of(callee, {"iter", "next"});
    for (const auto& leaf : target.items) unpacked.push_back({leaf.text, annotations[leaf.text]});
    return true;
  };
  while (!signature.body.empty() && at_line(file, signature.body[0], [&] {
    return std::ranges::all_of(parse_statements(signature.body[0].text), unpacks);
  })) {
    signature.body = signature.body.subspan(1);
  }
  if (!unpacked.empty()) signature.parameters = std::move(unpacked);
  return signature;
}

bool is_annotated(Lines all, std::size_t header) try {
  return std::ranges::any_of(
      read_signature(all, header, "").parameters, [](const Parameter& parameter) {
        const auto& text = parameter.annotation;
        return text.starts_with("Sym(") ||
               (contains(text, "[") && find_dtype(text.substr(0, text.find('['))) != nullptr);
      });
} catch (const InputError&) {
  return false;
}

Graph read_function(Lines all, std::size_t header, const Surroundings& surroundings,
                    Reading& reading) {
  FunctionReader reader(surroundings, reading);
  const auto [parameters, block] = read_signature(all, header, reading.file);
  for (const auto& parameter : parameters) reader.declare(parameter);
  reader.reserve(block.size());
  for (const Line& line : block) {
    if (at_line(reading.file, line, [&] { return reader.read(line); })) return reader.finish();
  }
  throw InputError(reading.file, (block.empty() ? all[header] : block.back()).number,
                   "the graph ends with no return statement (is the file truncated?)");
}

}  // namespace fxr
