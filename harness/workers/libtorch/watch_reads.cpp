// A library for `fxreduce check`. It sees every operator that the dispatcher runs, on any thread
// and device, and calls back when one touches memory in a watched range.

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>

#include "watch_captures.hpp"

namespace {

struct Range {
  int64_t begin;
  int64_t end;
  int64_t aliases_only;  ///< reads of it are of no interest yet
};

using Callback = void (*)(const char* op, bool aliases, int64_t address, const void* tensor,
                          const void* storage);

Callback callback = nullptr;
std::mutex mutex;
std::vector<Range> ranges;
/// Only the outermost operator is the program's own.
thread_local int depth = 0;

bool makes_alias(std::string_view op) {
  static constexpr std::array<std::string_view, 21> kAliasing{
      "detach",    "view",       "reshape",   "slice",  "select",  "narrow",  "squeeze",
      "unsqueeze", "permute",    "transpose", "t",      "numpy_T", "flatten", "expand",
      "alias",     "as_strided", "view_as",   "unbind", "split",   "chunk",   "contiguous"};
  return std::find(kAliasing.begin(), kAliasing.end(), op.substr(op.rfind(':') + 1)) !=
         kAliasing.end();
}

void look_at(const c10::IValue& value, const char* op) {
  if (value.isList()) {
    for (const auto& item : value.toListRef()) look_at(item, op);
  }
  if (!value.isTensor() || !value.toTensor().defined()) return;
  const at::Tensor& tensor = value.toTensor();
  if (!tensor.has_storage() || tensor.key_set().has(c10::DispatchKey::Python) || tensor.is_meta())
    return;
  c10::StorageImpl* storage = tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
  const auto address = reinterpret_cast<int64_t>(storage->_mutable_data_ptr_no_checks().get());
  {
    const std::lock_guard<std::mutex> lock(mutex);
    const auto after = std::partition_point(
        ranges.begin(), ranges.end(), [&](const Range& range) { return range.begin <= address; });
    if (after == ranges.begin() || address >= after[-1].end ||
        (after[-1].aliases_only != 0 && !makes_alias(op)))
      return;
  }
  callback(op, makes_alias(op), address, tensor.unsafeGetTensorImpl(), storage);
}

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call) {
  if (std::string_view(call.name()).rfind("aten::", 0) != 0 || ++depth > 1) return nullptr;
  for (const auto& value : call.inputs()) look_at(value, call.name());
  return nullptr;
}

void on_exit(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (std::string_view(call.name()).rfind("aten::", 0) == 0) --depth;
}

std::vector<at::CallbackHandle> handles;

}  // namespace

extern "C" void start_watching(Callback on_touch) {
  callback = on_touch;
  handles.push_back(at::addGlobalCallback(at::RecordFunctionCallback(on_enter, on_exit)
                                              .needsInputs(true)
                                              .scopes({at::RecordScope::FUNCTION})));
}

/// `sorted` is in order of address, with no overlaps.
extern "C" void watch_ranges(const Range* sorted, int64_t count) {
  const std::lock_guard<std::mutex> lock(mutex);
  ranges.assign(sorted, sorted + count);
}

extern "C" void start_watching_captures(captures::Callback on_touch) {
  captures::state().callback = on_touch;
  handles.push_back(
      at::addGlobalCallback(at::RecordFunctionCallback(captures::on_enter, captures::on_exit)
                                .needsInputs(true)
                                .needsOutputs(true)
                                .scopes({at::RecordScope::FUNCTION})));
}

extern "C" void stop_watching() {
  for (const auto handle : handles) at::removeCallback(handle);
  handles.clear();
  watch_ranges(nullptr, 0);
  const std::lock_guard<std::mutex> lock(captures::state().mutex);
  captures::state().results.clear();
}

extern "C" void set_capturing(bool capturing) { captures::state().capturing = capturing; }

/// The caller holds a weak reference to `storage` for as long as it is watched.
extern "C" void watch_result(const void* storage, bool watched) {
  const std::lock_guard<std::mutex> lock(captures::state().mutex);
  if (watched) {
    captures::state().results.insert(storage);
  } else {
    captures::state().results.erase(storage);
  }
}

extern "C" int64_t alias_tag(const void* tensor) { return captures::tag_of(tensor); }

/// Gives the caller a weak reference, which torch's StorageWeakRef can own.
extern "C" void refer_weakly(c10::StorageImpl* storage) {
  c10::raw::weak_intrusive_ptr::incref(storage);
}
