#include "harness/graph/validate.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/unsupported.hpp"

namespace fxr {
namespace {

void require(bool holds, std::string_view cause, std::string_view subject) {
  if (!holds) throw Malformed(fmt::format("{} {}", python_string(shorten(subject, 80)), cause));
}

void validate_literal(const Arg& arg) {
  using Kind = Arg::Kind;
  if (arg.is(Kind::Name)) require(allowed_name(arg.text), "is not an allowed value", arg.text);
  if (arg.is(Kind::Device)) require(allowed_device(arg.text), "is not a device", arg.text);
  const auto count = arg.items.size();
  if ((arg.is(Kind::Slice) && count != 3) || (arg.is(Kind::Complex) && count != 2) ||
      (arg.is(Kind::Dict) && count % 2 != 0)) {
    throw Malformed("a slice, complex number or dict has the wrong number of parts");
  }
}

using BodyNames = std::unordered_set<std::string_view>;

/// `pending` are the sub-graphs that come later. One that is not declared at all was lost by
/// whoever wrote the file; that graph can be shown, though not run.
void validate_scope(const Graph& graph, const BodyNames& pending, bool trusted) {
  NameSet defined;
  const auto define = [&](const std::string& name) {
    require(defined.emplace(name).second, "is defined twice", name);
  };
  const auto check_use = [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Ref))
      require(defined.contains(arg.text), "is used before it is defined", arg.text);
    if (arg.is(Arg::Kind::Body)) {
      require(is_identifier(arg.text), "is not a sub-graph name", arg.text);
      require(!pending.contains(arg.text), "is used before it is defined", arg.text);
    }
  };
  for (const auto& input : graph.inputs) {
    if (input.tensor) validate(*input.tensor);
    walk(input.scalar, [](const Arg& arg) {
      validate_literal(arg);
      require(!arg.is(Arg::Kind::Ref) && !arg.is(Arg::Kind::Body), "is not a literal", arg.text);
    });
    define(input.name);
  }
  for (const auto& node : graph.nodes) {
    validate(node, trusted);
    walk_args(node, check_use);
    define(node.name);
  }
  for (const auto& output : graph.outputs) {
    walk(output, validate_literal);
    walk(output, check_use);
  }
}

}  // namespace

void validate(const Tensor& tensor) {
  if (tensor.sizes.size() > kMaxRank) {
    throw Malformed(fmt::format("a tensor is over the limit of {} dimensions", kMaxRank));
  }
  require(tensor.type().name == tensor.dtype, "is not a dtype's full name", tensor.dtype);
  require(allowed_device(tensor.device), "is not a device", tensor.device);
  const auto extent = tensor.extent();
  if (const auto bytes = std::max(extent, tensor.storage.bytes); bytes > kMaxStorageBytes) {
    throw Malformed(fmt::format("a tensor of {} bytes is over the limit of {} GiB", bytes,
                                kMaxStorageBytes >> 30U));
  }
  if (extent > tensor.storage.bytes) {
    throw Malformed(fmt::format("{} needs {} bytes, but its storage has {}", describe(tensor),
                                extent, tensor.storage.bytes));
  }
  for (const auto dim : tensor.dynamic) {
    if (dim < 0 || dim >= std::ssize(tensor.sizes))
      throw Malformed(fmt::format("there is no dimension {}", dim));
  }
}

void validate(const Node& node, bool trusted) {
  const auto parts = split(node.target, '.');
  const bool is_of_torch = parts[0] == "torch" && std::ranges::all_of(parts, is_identifier);
  require(allowed_target(node.target) || (trusted && is_of_torch) ||
              !why_unsupported(node.target).empty(),
          "is not an allowed call: a graph may only compute on tensors", node.target);
  if (node.target.starts_with('.') || node.target.starts_with("attribute.")) {
    require(!node.args.empty() && node.args[0].is(Arg::Kind::Ref), "needs a value to act on",
            node.target);
  }
  if (node.target == "torch.nn.attention._backend_from_string") {
    // It is a getattr, so any other text would reach into the class.
    require(node.args.size() == 1 && node.args[0].is(Arg::Kind::Text) &&
                one_of(node.args[0].text, {"MATH", "FLASH_ATTENTION", "EFFICIENT_ATTENTION",
                                           "CUDNN_ATTENTION", "OVERRIDEABLE"}),
            "takes the name of an attention kernel", node.target);
  }
  if (node.is_getitem()) require(node.args.size() == 2, "takes two arguments", node.target);
  for (const auto& keyword : node.kwargs)
    require(is_identifier(keyword.first), "is not a keyword name", keyword.first);
  walk_args(node, validate_literal);
}

void validate(const Graph& graph, bool trusted) {
  BodyNames pending;
  for (const auto& body : graph.bodies)
    require(pending.insert(body.name).second, "is defined twice", body.name);
  for (const auto& body : graph.bodies) {
    require(body.bodies.empty(), "holds sub-graphs of its own", body.name);
    validate_scope(body, pending, trusted);
    pending.erase(body.name);
  }
  validate_scope(graph, pending, trusted);
}

void trust_as_needed(Runnable& runnable) {
  const auto needs_trust = [](const Graph& graph) {
    return !std::ranges::all_of(graph.nodes, allowed_target, &Node::target);
  };
  runnable.context.trusted =
      needs_trust(runnable.graph) || std::ranges::any_of(runnable.graph.bodies, needs_trust);
}

void validate(const Runnable& runnable) {
  validate(runnable.graph, runnable.context.trusted);
  const Context& context = runnable.context;
  for (const auto& [key, value] : context.config)
    require(is_config_key(key), "is not a torch config key", key);
  for (const auto& [key, value] : context.modes) {
    const Mode* mode = find_mode(key);
    require(mode != nullptr && mode->allows(value),
            "is not an allowed switch, or not with this value", key);
  }
  require(one_of(context.role, {"", "inference", "backward"}), "is not a graph role", context.role);
  for (const auto& module : context.imports) {
    require(std::ranges::all_of(split(module, '.'), is_identifier), "is not a module name", module);
  }
}

}  // namespace fxr
