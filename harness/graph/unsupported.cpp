#include "harness/graph/unsupported.hpp"

#include <fmt/format.h>

#include <map>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::string_view kRuns;
constexpr std::string_view kCallsPython = "calls Python that is not in the file";
constexpr std::string_view kHasOptions = "has options that torch does not save";
constexpr std::string_view kNeedsObject = "needs an object that is not in the file";

/// Every higher-order op of torch. A test holds this against the torch that is installed.
const std::map<std::string_view, std::string_view> kHigherOrderOps = {
    {"_export_tracepoint", "only marks a place for torch.export"},
    {"aoti_call_delegate", kNeedsObject},
    {"associative_scan", kRuns},
    {"auto_functionalized", kRuns},
    {"auto_functionalized_v2", kRuns},
    {"autograd_function_apply", kRuns},
    {"call_torchbind", kNeedsObject},
    {"cond", kRuns},
    {"control_deps", "cannot be traced again"},
    {"custom_function_call", kCallsPython},
    {"dynamo_bypassing_wrapper", kCallsPython},
    {"executorch_call_delegate", kNeedsObject},
    {"flat_apply", kCallsPython},
    {"flex_attention", kRuns},
    {"flex_attention_backward", kRuns},
    {"flex_gemm", "has options that can name code"},
    {"foreach_map", kRuns},
    {"graphsafe_run_with_rng_state", kNeedsObject},
    {"hints_wrapper", kRuns},
    {"inductor_compiled_code", kCallsPython},
    {"inline_asm_elementwise", "holds assembly code"},
    {"invoke_leaf_function", kCallsPython},
    {"invoke_quant", kHasOptions},
    {"invoke_quant_packed", kHasOptions},
    {"invoke_subgraph", kRuns},
    {"local_map_hop", "needs a device mesh"},
    {"map_impl", kRuns},
    {"out_dtype", kRuns},
    {"print", kRuns},
    {"register_hook", "registers a hook on a tensor"},
    {"run_and_save_rng_state", kRuns},
    {"run_const_graph", "is only for torch.export's delegates"},
    {"run_dtensor_rng_op", "needs the random state of a device mesh"},
    {"run_with_rng_state", kRuns},
    {"scan", kRuns},
    {"strict_mode", "is only for torch.export's tracing"},
    {"switch", kRuns},
    {"tag_activation_checkpoint", kRuns},
    {"trace_wrapped", kCallsPython},
    {"triton_kernel_wrapper_functional", kRuns},
    {"triton_kernel_wrapper_mutation", kRuns},
    {"while_loop", kRuns},
    {"while_loop_stack_output", kRuns},
    {"with_effects", kRuns},
    {"wrap", kRuns},
    {"wrap_activation_checkpoint", kRuns},
    {"wrap_with_autocast", kRuns},
    {"wrap_with_set_grad_enabled", kRuns},
};

/// Parts of torch whose functions Dynamo records, though they do not compute on plain tensors.
bool is_recorded_machinery(std::string_view target) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "torch._C._autograd.", "torch._C._functorch.", "torch._C._nested.", "torch._C._sparse.",
          "torch._C._set_fwd_grad_enabled", "torch._dynamo.external_utils.", "torch._dynamo.utils.",
          "torch._dynamo.variables.", "torch._functorch.", "torch.autograd.forward_ad.",
          "torch.autograd.grad_mode.", "torch.cuda.streams.",
          "torch.distributed._functional_collectives.", "torch.distributed.tensor.",
          "torch.fx.experimental.symbolic_shapes.", "torch.nested.", "torch.ops.profiler.",
          "torch.sparse."},
      [&](std::string_view start) { return target.starts_with(start); });
}

std::string first_reason(const Graph& graph, bool trusted) {
  std::string why;
  const auto check = [&](const std::string& target) {
    if (why.empty() && (!trusted || target.starts_with(kLostLayer))) why = why_unsupported(target);
  };
  for (const auto& node : graph.nodes) check(node.target);
  walk_graph(graph, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Name)) check(arg.text);
  });
  for (const auto& body : graph.bodies) why = why.empty() ? first_reason(body, trusted) : why;
  return why;
}

}  // namespace

bool runs_higher_order(std::string_view name) {
  const auto found = kHigherOrderOps.find(name);
  return found != kHigherOrderOps.end() && found->second == kRuns;
}

std::string why_unsupported(std::string_view target) {
  constexpr std::string_view kHigherOrder = "torch.ops.higher_order.";
  const auto parts = split(target, '.');
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && !part.starts_with("__") && std::ranges::all_of(part, is_word);
  };
  if (!std::ranges::all_of(parts, is_plain)) return "";
  if (target.starts_with(kLostLayer)) {
    return fmt::format("self.{} is a module that cannot be rebuilt from this script",
                       target.substr(kLostLayer.size()));
  }
  if (target.starts_with(kHigherOrder) && parts.size() == 4) {
    const auto found = kHigherOrderOps.find(parts[3]);
    if (found == kHigherOrderOps.end())
      return fmt::format("{} is not known to this fxreduce", target);
    return found->second == kRuns ? "" : fmt::format("{} {}", target, found->second);
  }
  if (target.starts_with("torch.ops.aten.") && parts.size() == 5 && !is_identifier(parts[4]))
    return fmt::format("{} has a name that Python cannot call", target);
  return is_recorded_machinery(target)
             ? fmt::format("{} is not a function of plain tensors", target)
             : "";
}

std::string why_unsupported(const Runnable& runnable) {
  const Context& context = runnable.context;
  return context.unsupported.empty() ? first_reason(runnable.graph, context.trusted)
                                     : context.unsupported;
}

}  // namespace fxr
