#include "harness/formats/repro_parts.hpp"

#include <fmt/format.h>

#include <ostream>

#include "harness/base/text.hpp"
#include "harness/formats/helpers.hpp"
#include "harness/formats/script/script.hpp"
#include "harness/formats/script/syntax.hpp"

namespace fxr {

namespace {

/// `1:, :` for a tuple of slices.
std::string subscript(const Arg& index) {
  std::vector<std::string> parts;
  if (index.is(Arg::Kind::Slice)) {
    for (const auto& bound : index.items)
      parts.push_back(bound.is(Arg::Kind::None) ? "" : to_python(bound));
    if (parts.back().empty()) parts.pop_back();
    return join(parts, ":");
  }
  if (!index.is(Arg::Kind::Tuple) || index.items.empty()) return to_python(index);
  for (const auto& item : index.items)
    parts.push_back(item.is(Arg::Kind::Slice) ? subscript(item) : to_python(item));
  // One index means the same to a tensor with or without a tuple around it, unless it is a list.
  return join(parts, ", ") + (parts.size() == 1 && index.items[0].is_sequence() ? "," : "");
}

}  // namespace

std::string call_source(const Node& node) {
  std::vector<std::string> args;
  for (const auto& arg : node.args) args.push_back(to_python(arg));
  for (const auto& [key, value] : node.kwargs) args.push_back(key + "=" + to_python(value));
  if (node.is_getitem()) return fmt::format("{}[{}]", args[0], subscript(node.args[1]));
  if (const auto symbol = node.target.starts_with("operator.") && args.size() == 2
                              ? infix_symbol(node.op_name())
                              : "";
      !symbol.empty()) {
    // Without brackets, `-2 ** x` would negate the power.
    return fmt::format("{} {} {}", args[0].starts_with('-') ? "(" + args[0] + ")" : args[0], symbol,
                       args[1]);
  }
  if (node.target.starts_with("attribute.")) return fmt::format("{}.{}", args[0], node.op_name());
  if (node.target.starts_with('.'))
    return fmt::format("{}{}({})", args[0], node.target,
                       fmt::join(args.begin() + 1, args.end(), ", "));
  return fmt::format("{}({})", node.target.starts_with("builtins.") ? node.op_name() : node.target,
                     fmt::join(args, ", "));
}

std::vector<Input> inputs_of(const Graph& graph, bool constants) {
  std::vector<Input> found;
  std::ranges::copy_if(graph.inputs, std::back_inserter(found), [&](const Input& input) {
    return (input.role == Input::Role::Constant) == constants;
  });
  return found;
}

std::string argument_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& input : inputs_of(graph, false)) names.push_back(input.name);
  return join(names, ", ");
}

std::string function_source(const Graph& graph, const std::string& name) {
  auto out = wrapped(fmt::format("def {}({}):", name, argument_names(graph)), "");
  const auto used = used_names(graph);
  for (const auto& node : graph.nodes) {
    if (&node == &graph.nodes.back() && graph.single_output &&
        graph.outputs.at(0).is(Arg::Kind::Ref) && graph.outputs[0].text == node.name)
      return out + wrapped("return " + call_source(node), "    ");
    // Old versions of Dynamo trace the statement, but not the function that stands for it.
    if (node.target == "operator.setitem" && node.args.size() == 3 && !used.contains(node.name)) {
      out += fmt::format("    {}[{}] = {}\n", to_python(node.args[0]), subscript(node.args[1]),
                         to_python(node.args[2]));
    } else {
      out +=
          wrapped((used.contains(node.name) ? node.name + " = " : "") + call_source(node), "    ");
    }
  }
  const Arg result =
      graph.single_output ? graph.outputs.at(0) : Arg::of(Arg::Kind::Tuple, graph.outputs);
  return out + wrapped("return " + to_python(result), "    ");
}

std::vector<Input> gather_constants(Graph& graph) {
  auto constants = inputs_of(graph, true);
  for (auto& body : graph.bodies) {
    std::unordered_map<std::string, Arg> renamed;
    for (auto constant : inputs_of(body, true)) {
      const auto name = "c" + std::to_string(constants.size());
      renamed[std::exchange(constant.name, name)] = Arg::ref(name);
      constant.tensor.value().storage.id += "_" + body.name;
      constants.push_back(std::move(constant));
    }
    substitute(body, renamed);
  }
  return constants;
}

std::vector<std::string> setup_statements(const Context& context, const ReproNotes& notes,
                                          Helpers& helpers) {
  std::vector<std::string> out;
  if (notes.time_limit > 0)
    out.push_back(
        fmt::format("faulthandler.dump_traceback_later({}, exit=True)", notes.time_limit));
  if (notes.memory_limit > 0)
    out.push_back(fmt::format("{}({})", helpers.use("limit_memory"), notes.memory_limit));
  if (context.guard_memory)
    out.push_back(helpers.use("guard_memory") + (context.guard_reads ? "()" : "(reads=False)"));
  for (const Mode& mode : all_modes()) {
    const auto set = context.modes.find(std::string(mode.key));
    if (set != context.modes.end() && mode.form != Mode::Form::With)
      out.push_back(mode.source(set->second));
  }
  if (!context.groups.empty()) {
    Arg groups = Arg::of(Arg::Kind::Dict, {});
    for (const auto& [name, size] : context.groups)
      groups.items.insert(groups.items.end(), {Arg::string(name), Arg::number(size)});
    out.push_back(helpers.use("fake_process_groups") + "(" + to_python(groups) + ")");
  }
  return out;
}

std::string graph_source(const Graph& graph, Level level) {
  const auto is_scanned = [&](const Graph& body) {
    const auto scans = [&](const Node& node) {
      return node.op_name() == "scan" && !node.args.empty() && node.args[0].text == body.name;
    };
    const auto has_scan = [&](const Graph& one) { return std::ranges::any_of(one.nodes, scans); };
    return has_scan(graph) || std::ranges::any_of(graph.bodies, has_scan);
  };
  std::string out;
  for (const auto& body : graph.bodies) {
    // Dynamo takes the body of a scan only as a module.
    if (level == Level::Torch && is_scanned(body)) out += "@torch.fx.symbolic_trace\n";
    out += function_source(body, body.name) + "\n\n";
  }
  return out + function_source(graph, "forward");
}

std::vector<std::string> expecting_an_error(const std::string& call) {
  return {"try:",
          "    " + call,
          "except Exception:",
          "    pass  # Uncompiled, it raises.",
          "else:",
          "    raise AssertionError(\"differs from eager: no error is raised\")"};
}

}  // namespace fxr
