#pragma once

#include "harness/formats/script/syntax.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// What calls such as `.cuda()`, `.to(torch.half)` and `.eval()` ask of a module or a tensor.
struct Placement {
  std::string device{};
  const Dtype* dtype = nullptr;
  bool training = true;

  static bool knows(std::string_view method);
  /// Throws Malformed.
  void note(std::string_view method, const Expr& call);
  /// Notes the `device` and `dtype` keywords of any call.
  void note_keywords(const Expr& call);
  /// Notes the calls of those that `expr` ends in, and gives what they are called on.
  Expr note_all(const Expr& expr);

  /// As for a tensor. Saved values are converted.
  void apply(Tensor& tensor, TensorStore& store) const;
  /// As for a module that holds `tensor`: only a float changes its dtype.
  void apply_to_held(Tensor& tensor, TensorStore& store) const;
};

}  // namespace fxr
