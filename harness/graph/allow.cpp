#include "harness/graph/allow.hpp"

#include "harness/base/text.hpp"
#include "harness/graph/dtype.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/graph/unsupported.hpp"

namespace fxr {
namespace {

bool is_operator_name(std::string_view name) {
  return one_of(name, {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift",
                       "rshift", "and", "or", "xor", "and_", "or_"});
}

/// `__add__`, `__iadd__`, `__radd__` and their kin; no other special name is reachable.
bool is_plain_or_arithmetic(std::string_view name) {
  if (!is_identifier(name)) return false;
  if (!name.starts_with("__")) return true;
  if (name.size() < 6 || !name.ends_with("__")) return false;
  name = name.substr(2, name.size() - 4);
  return is_operator_name(name) ||
         ((name[0] == 'i' || name[0] == 'r') && is_operator_name(name.substr(1))) ||
         one_of(name, {"eq",     "ne",    "lt",      "le",      "gt",   "ge",    "neg",
                       "invert", "abs",   "getitem", "setitem", "pos",  "round", "floor",
                       "ceil",   "trunc", "int",     "float",   "bool", "index"});
}

bool reaches_outside(std::string_view name) {
  return one_of(name, {"load", "save", "from_file", "frombuffer", "compile", "export", "hub", "jit",
                       "apply_", "map_", "map2_", "numpy", "storage", "untyped_storage", "type_",
                       "share_memory_", "register_hook", "load_tensor", "import_ir_module"});
}

bool allowed_op(const std::vector<std::string_view>& parts) {
  if (parts.size() < 4 || parts.size() > 5) return false;
  const auto space = parts[2];
  if (!is_identifier(space) || space.starts_with("__") || !is_plain_or_arithmetic(parts[3]))
    return false;
  if (parts.size() == 5 && (!is_identifier(parts[4]) || parts[4].starts_with("__"))) return false;
  if (space == "higher_order") return parts.size() == 4 && runs_higher_order(parts[3]);
  return !reaches_outside(parts[3]) &&
         !one_of(space, {"debugprims", "prim", "profiler", "load_library", "import_module",
                         "loaded_libraries", "_higher_order_op_namespace"});
}

bool is_word_list(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return is_word(c) || c == ',' || c == '-'; });
}

/// Settings whose text is a choice among words. Other text could be a path, a flag or code.
bool takes_words(std::string_view key) {
  const auto name = key.substr(key.rfind('.') + 1);
  return name.ends_with("_backends") || name.ends_with("_fusion_options") ||
         name.ends_with("_search_space") || name.ends_with("_TESTING_ONLY") ||
         one_of(name,
                {"cpu_backend", "cuda_backend", "memory_pool", "descriptive_names",
                 "mixed_mm_choice", "activation_memory_budget_solver",
                 "activation_memory_budget_runtime_estimator", "side_effect_replay_policy",
                 "enable_floating_point_contract_flag", "reorder_for_compute_comm_overlap_passes"});
}

}  // namespace

bool allowed_target(std::string_view target) {
  const auto parts = split(target, '.');
  if (target.starts_with("torch.ops.")) return allowed_op(parts);
  const auto name = parts.back();
  if (parts.size() < 2 || !is_plain_or_arithmetic(name) || reaches_outside(name)) return false;
  const auto module = target.substr(0, target.size() - name.size() - 1);
  if (module == "operator") {
    return is_operator_name(name) || (name[0] == 'i' && is_operator_name(name.substr(1))) ||
           one_of(name, {"eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "not_",
                         "getitem", "setitem", "index", "length_hint"});
  }
  if (module == "attribute") {
    return one_of(name, {"T",        "mT",        "H",           "mH",
                         "real",     "imag",      "data",        "shape",
                         "dtype",    "device",    "ndim",        "grad",
                         "values",   "indices",   "eigenvalues", "eigenvectors",
                         "Q",        "R",         "U",           "S",
                         "Vh",       "min",       "max",         "L",
                         "LU",       "LD",        "P",           "pivots",
                         "info",     "sign",      "logabsdet",   "solution",
                         "inverse",  "residuals", "rank",        "singular_values",
                         "mantissa", "exponent",  "hist",        "bin_edges",
                         "layout",   "itemsize",  "is_cuda",     "requires_grad"});
  }
  if (module == "math") return !one_of(name, {"factorial", "comb", "perm"});
  if (module == "builtins") return one_of(name, {"abs", "round", "int", "float", "min", "max"});
  if (module == "torch._C")
    return one_of(name, {"_set_grad_enabled", "_set_deterministic_algorithms"});
  if (module == "torch.nn.attention") return one_of(name, {"_backend_from_string", "_sdpa_kernel"});
  if (one_of(module, {"torch.amp", "torch.amp.autocast_mode"})) {
    return one_of(name, {"_enter_autocast", "_exit_autocast"});
  }
  return one_of(module, {"", "torch", "torch.functional", "torch.nn.functional", "torch.linalg",
                         "torch.fft", "torch.special", "torch._C._nn", "torch._C._linalg",
                         "torch._C._fft", "torch._C._special"});
}

bool allowed_name(std::string_view name) {
  if (name.starts_with("torch.ops.")) return allowed_target(name) || !why_unsupported(name).empty();
  return (name.starts_with("torch.") && find_dtype(name) != nullptr) ||
         one_of(name, {"Ellipsis", "torch.strided", "torch.contiguous_format",
                       "torch.channels_last", "torch.channels_last_3d", "torch.preserve_format",
                       "torch.legacy_contiguous_format", "torch.sparse_coo", "torch.sparse_csr",
                       "torch.sparse_csc", "torch.sparse_bsr", "torch.sparse_bsc", "torch._mkldnn",
                       "torch.jagged", "torch.per_tensor_affine", "torch.per_tensor_symmetric",
                       "torch.per_channel_affine", "torch.per_channel_symmetric",
                       "torch.per_channel_affine_float_qparams"});
}

bool allowed_device(std::string_view device) {
  const auto parts = split(device, ':');
  return one_of(parts[0], {"cpu", "cuda", "meta", "xpu", "mps", "hpu", "mtia", "xla"}) &&
         (parts.size() == 1 || (parts.size() == 2 && to_integer(parts[1]).value_or(-1) >= 0));
}

bool is_custom_op(std::string_view target) {
  return target.starts_with("torch.ops.") &&
         !one_of(split(target, '.')[2],
                 {"aten", "prims", "higher_order", "rngprims", "inductor", "_inductor_test",
                  "quantized", "_quantized", "quantized_decomposed", "mkldnn", "mkl", "onednn",
                  "_c10d_functional", "c10d_functional", "_c10d_functional_autograd", "_dtensor",
                  "fsdp"});
}

bool is_config_key(std::string_view key) {
  return std::ranges::any_of(
             std::initializer_list<std::string_view>{
                 "torch._dynamo.config.", "torch._inductor.config.", "torch._functorch.config.",
                 "torch.fx.experimental._config.", "torch.compiler.config."},
             [&](std::string_view module) { return key.starts_with(module); }) &&
         std::ranges::all_of(split(key, '.'), [](std::string_view part) {
           return is_identifier(part) && !part.starts_with("__");
         });
}

Permission config_permission(std::string_view key, const Arg& value) {
  if (!is_config_key(key)) return Permission::Refused;
  if (contains_any(key, {"cache",
                         ".trace.",
                         "repro",
                         "debug_dir",
                         "debug_partitioner",
                         "minifier",
                         "compile_threads",
                         "worker_",
                         "intermediate_hooks",
                         "log_",
                         "verbose",
                         "suppress_errors",
                         "aot_inductor.serialized_",
                         "aot_inductor.package",
                         "aot_inductor.metadata",
                         "aot_inductor.output_path",
                         "store_cubin",
                         "job_id",
                         "_sources",
                         "pgo_extra"}) ||
      one_of(key, {"torch._dynamo.config.disable", "torch._inductor.config.debug"})) {
    return Permission::Irrelevant;
  }
  bool harmless = !contains_any(key, {"cxx", "_path", "_dir", "config._config"});
  walk(value, [&](const Arg& part) {
    using Kind = Arg::Kind;
    if (part.is(Kind::Text)) harmless &= takes_words(key) && is_word_list(part.text);
    if (part.is(Kind::Name))
      harmless &= find_dtype(part.text) != nullptr && allowed_name(part.text);
    if (part.is(Kind::Ref) || part.is(Kind::Body) || part.is(Kind::Device)) harmless = false;
  });
  return harmless ? Permission::Allowed : Permission::Refused;
}

Permission env_permission(std::string_view name, std::string_view value) {
  if (contains_any(name, {"CACHE", "REPRO", "COMPILE_THREADS", "COMPILE_DEBUG", "_DATA_PTR",
                          "TORCH_LOGS", "TORCH_TRACE", "VERBOSE", "WORKER", "TORCHELASTIC",
                          "SUPPRESS_ERRORS", "BISECT", "_SOURCES", "PGO_KEY"}) ||
      one_of(name, {"TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE", "TORCH_COMPILE_JOB_ID"})) {
    return Permission::Irrelevant;
  }
  if (!is_identifier(name) || !is_word_list(value)) return Permission::Refused;
  if (name == "ATEN_CPU_CAPABILITY") return Permission::Allowed;
  const bool compiler = name.starts_with("TORCHINDUCTOR_") || name.starts_with("TORCHDYNAMO_") ||
                        name.starts_with("TORCH_COMPILE_");
  const bool choice = to_integer(value).has_value() || name.ends_with("_BACKENDS");
  return compiler && choice && !contains_any(name, {"_DIR", "_PATH", "_FILE", "INSTALL", "MODULE"})
             ? Permission::Allowed
             : Permission::Refused;
}

}  // namespace fxr
