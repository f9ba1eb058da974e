#pragma once

// Calls any operator through ATen's dispatcher, converting arguments as Python's bindings do.

#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "values.hpp"

namespace worker {

using Keywords = std::map<std::string, IValue>;

inline IValue conform(const IValue& value, const c10::TypePtr& type) {
  if (const auto optional = type->cast<c10::OptionalType>())
    return value.isNone() ? value : conform(value, optional->getElementType());
  if (const auto list_type = type->cast<c10::ListType>()) {
    c10::impl::GenericList list(list_type->getElementType());
    for (const auto& item : value.isTuple() ? value.toTupleRef().elements().vec() : Values{value}) {
      list.push_back(conform(item, list_type->getElementType()));
    }
    return list;
  }
  if (type->kind() == c10::TypeKind::TensorType && value.isScalar()) {
    at::Tensor wrapped =
        at::detail::scalar_tensor_static(value.toScalar(), value.toScalar().type(), at::kCPU);
    wrapped.unsafeGetTensorImpl()->set_wrapped_number(true);
    return wrapped;
  }
  if (type->kind() == c10::TypeKind::TensorType && value.isNone()) return at::Tensor();
  if (type->kind() == c10::TypeKind::FloatType && value.isInt())
    return static_cast<double>(value.toInt());
  if (type->kind() == c10::TypeKind::BoolType && value.isInt()) return value.toInt() != 0;
  if (type->kind() == c10::TypeKind::DeviceObjType && value.isString())
    return c10::Device(value.toStringRef());
  return value;
}

/// Lists come back as tuples, like those that decode() gives.
inline IValue as_result(const IValue& value) {
  return value.isList() ? c10::ivalue::Tuple::create(value.toList().vec()) : value;
}

/// `name` is as in `aten::add`.
inline IValue dispatch(const std::string& name, const std::string& overload, const Values& args,
                       const Keywords& keywords = {}) {
  const auto op =
      c10::Dispatcher::singleton().findSchema({name, overload == "default" ? "" : overload});
  if (!op)
    throw Unsupported("libtorch has no operator " + name +
                      (overload.empty() ? "" : "." + overload));
  Values stack;
  for (const auto& parameter : op->schema().arguments()) {
    const auto keyword = keywords.find(parameter.name());
    const bool positional = stack.size() < args.size();
    if (positional || keyword != keywords.end()) {
      stack.push_back(conform(positional ? args[stack.size()] : keyword->second, parameter.type()));
    } else {
      const auto& fallback = parameter.default_value();
      if (!fallback) throw std::invalid_argument(name + " lacks its argument " + parameter.name());
      stack.push_back(*fallback);
    }
  }
  op->callBoxed(stack);
  for (auto& result : stack) result = as_result(result);
  return stack.size() == 1 ? stack[0] : c10::ivalue::Tuple::create(std::move(stack));
}

}  // namespace worker
