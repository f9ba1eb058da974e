#include "harness/formats/script/placement.hpp"

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"

namespace fxr {

bool Placement::knows(std::string_view method) {
  return one_of(method, {"to", "cuda", "cpu", "xpu", "eval", "train", "half", "float", "double",
                         "bfloat16", "long", "int", "short", "bool"});
}

void Placement::note_keywords(const Expr& call) {
  const auto given = [&](std::string_view name) {
    const Expr* value = call.keyword(name);
    return value == nullptr || is_none(*value) ? nullptr : value;
  };
  if (const Expr* to = given("device")) device = device_literal(*to);
  if (const Expr* to = given("dtype")) dtype = &dtype_named(to->text);
}

void Placement::note(std::string_view method, const Expr& call) {
  if (method == "to") {
    for (const Expr* to : {call.argument(0), call.argument(1)}) {
      const Dtype* named =
          to != nullptr && to->is(Expr::Kind::Name) ? find_dtype(to->text) : nullptr;
      if (named != nullptr) dtype = named;
      if (named == nullptr && to != nullptr && !to->value.is(Arg::Kind::Bool))
        device = device_literal(*to);
    }
    note_keywords(call);
  } else if (one_of(method, {"cuda", "cpu", "xpu"})) {
    const Expr* card = method == "cuda" ? call.argument(0, "device") : nullptr;
    device = card == nullptr ? std::string(method) : device_literal(*card);
  } else if (one_of(method, {"eval", "train"})) {
    training = method == "train" && flag(call.argument(0, "mode"), true);
  } else {
    dtype = &dtype_named(method);
  }
}

Expr Placement::note_all(const Expr& expr) {
  const auto call = method_call(expr);
  if (!call || !knows(call->method)) return expr;
  Expr receiver = note_all(call->receiver);
  note(call->method, expr);
  return receiver;
}

void Placement::apply(Tensor& tensor, TensorStore& store) const {
  if (!device.empty()) tensor.device = device;
  const Dtype& old = tensor.type();
  if (dtype == nullptr || dtype == &old) return;
  if (tensor.storage.blob) {
    constexpr std::int64_t kMostConverted = 1 << 20;
    if (old.kind == Dtype::Kind::Bits || dtype->kind == Dtype::Kind::Bits ||
        tensor.storage.bytes > kMostConverted * old.size)
      throw Malformed(
          "to() cannot convert these saved values; give the dtype where they are written");
    const auto before = TensorStore::read(tensor.storage);
    std::string after;
    for (std::size_t at = 0; at + old.size <= before.size(); at += old.size)
      encode_element(*dtype, decode_element(old, &before[at]), after);
    tensor.storage.blob = store.put(after);
  }
  tensor.dtype = dtype->name;
  tensor.storage.bytes = tensor.storage.bytes / old.size * dtype->size;
}

void Placement::apply_to_held(Tensor& tensor, TensorStore& store) const {
  const bool converts = tensor.type().kind == Dtype::Kind::Float;
  Placement{.device = device, .dtype = converts ? dtype : nullptr}.apply(tensor, store);
}

}  // namespace fxr
