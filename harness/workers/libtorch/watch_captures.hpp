// The part of the library for `fxreduce check` that serves graphs made by hand. During a capture
// it reports every tensor of every operator. At other times it reports uses of the graphs' results,
// and carries a tag from each alias of a result to the aliases that are made of it.

#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace captures {

/// What an operator does with a tensor. The worker's `Role` has the same values.
enum Role : int8_t { kShape = 0, kRead = 1, kWrite = 2, kUpdate = 3, kAlias = 4, kOutput = 8 };

/// `begin` and `end` bound the tensor's elements. For an alias, it returns the new tensor's tag.
using Callback = int64_t (*)(const char* op, int role, const void* storage, int64_t begin,
                             int64_t end, int64_t tag);

/// The weak reference keeps another tensor from taking the address.
struct Tagged {
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
  int64_t tag;
};

struct State {
  Callback callback = nullptr;
  std::atomic<bool> capturing = false;
  std::mutex mutex;
  std::unordered_set<const void*> results;
  std::unordered_map<const void*, Tagged> tags;
  std::size_t sweep_at = 0;
};

/// Never destroyed, since operators may run while the process exits.
inline State& state() {
  static auto* const one = new State;
  return *one;
}

/// The operators that one which uses a result is made of are not the program's own.
inline thread_local bool inside_use = false;

inline bool among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// If these touch any data, they do it through other operators.
inline bool needs_only_shapes(std::string_view name) {
  return name.ends_with("_like") || name.ends_with("_as") || name.starts_with("new_") ||
         name.starts_with("sym_") || name.starts_with("_has_") ||
         (name.starts_with("is_") && name != "is_nonzero") ||
         among(name, {"to",
                      "size",
                      "stride",
                      "numel",
                      "dim",
                      "result_type",
                      "record_stream",
                      "set_",
                      "set_data",
                      "resize_",
                      "resize_as_",
                      "detach_",
                      "requires_grad_",
                      "retain_grad",
                      "squeeze_",
                      "unsqueeze_",
                      "t_",
                      "transpose_",
                      "as_strided_",
                      "_unsafe_view",
                      "broadcast_tensors"});
}

inline Role role_of(const at::RecordFunction& call, std::size_t position) {
  const auto schema = call.operator_schema();
  if (!schema || position >= schema->arguments().size()) return kShape;
  const c10::Argument& argument = schema->arguments()[position];
  const c10::AliasInfo* alias = argument.alias_info();
  if (alias != nullptr && !alias->isWrite()) return kAlias;
  const std::string_view op = call.name();
  const auto name = op.substr(op.rfind(':') + 1);
  // Another library's operator does not say whether it reads what it writes to.
  if (!op.starts_with("aten::")) return alias == nullptr ? kRead : kWrite;
  if (needs_only_shapes(name)) return kShape;
  if (alias == nullptr) return kRead;
  const bool replaces =
      argument.is_out() || among(name, {"copy_", "zero_", "fill_", "normal_", "uniform_", "random_",
                                        "_foreach_copy_", "_foreach_zero_"});
  return replaces ? kWrite : kUpdate;
}

inline c10::StorageImpl* storage_of(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
}

template <typename Visit>
void each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isList()) {
    for (const auto& item : value.toListRef()) each_tensor(item, visit);
  }
  if (!value.isTensor()) return;
  const at::Tensor& tensor = value.toTensor();
  if (tensor.defined() && tensor.has_storage() && !tensor.key_set().has(c10::DispatchKey::Python) &&
      !tensor.is_meta() && !tensor.is_nested() &&
      storage_of(tensor)->_mutable_data_ptr_no_checks().get() != nullptr && tensor.numel() > 0)
    visit(tensor);
}

inline bool is_result(const at::Tensor& tensor) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  return state().results.contains(storage_of(tensor));
}

inline int64_t tag_of(const void* tensor) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  const auto found = state().tags.find(tensor);
  return found == state().tags.end() ? 0 : found->second.tag;
}

inline void set_tag(const at::Tensor& tensor, int64_t tag) {
  State& all = state();
  const std::lock_guard<std::mutex> lock(all.mutex);
  if (all.tags.size() >= all.sweep_at) {
    std::erase_if(all.tags, [](const auto& entry) { return entry.second.tensor.expired(); });
    all.sweep_at = 2 * all.tags.size() + 1;
  }
  all.tags.insert_or_assign(tensor.unsafeGetTensorImpl(),
                            Tagged{decltype(Tagged::tensor)(tensor.getIntrusivePtr()), tag});
}

inline int64_t report(const at::RecordFunction& call, Role role, const at::Tensor& tensor) {
  int64_t elements = 1;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim)
    elements += (tensor.size(dim) - 1) * tensor.stride(dim);
  const int64_t begin =
      reinterpret_cast<int64_t>(storage_of(tensor)->_mutable_data_ptr_no_checks().get()) +
      tensor.storage_offset() * tensor.element_size();
  return state().callback(call.name(), role, storage_of(tensor), begin,
                          begin + elements * tensor.element_size(),
                          tag_of(tensor.unsafeGetTensorImpl()));
}

struct Pending : at::ObserverContext {
  bool uses = false;
  const void* aliased = nullptr;
  int64_t tag = 0;
};

inline std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call) {
  if (inside_use) return nullptr;
  const bool capturing = state().capturing;
  Pending pending;
  const auto inputs = call.inputs();
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    each_tensor(inputs[position], [&](const at::Tensor& tensor) {
      if (!capturing && !is_result(tensor)) return;
      const Role role = role_of(call, position);
      if (role == kShape || (capturing && role == kAlias)) return;
      const int64_t tag = report(call, role, tensor);
      if (role == kAlias) {
        pending.aliased = tensor.unsafeGetTensorImpl();
        pending.tag = tag;
      }
      pending.uses |= !capturing && role != kAlias;
    });
  }
  inside_use = pending.uses;
  return pending.uses || pending.tag != 0 ? std::make_unique<Pending>(pending) : nullptr;
}

inline void on_exit(const at::RecordFunction& call, at::ObserverContext* context) {
  const auto* pending = static_cast<const Pending*>(context);
  if (pending != nullptr && pending->uses) inside_use = false;
  const bool capturing = state().capturing;
  if (!capturing && (pending == nullptr || pending->tag == 0)) return;
  for (const auto& output : call.outputs()) {
    each_tensor(output, [&](const at::Tensor& tensor) {
      if (capturing) {
        report(call, kOutput, tensor);
      } else if (tensor.unsafeGetTensorImpl() != pending->aliased && is_result(tensor)) {
        set_tag(tensor, pending->tag);
      }
    });
  }
}

}  // namespace captures
