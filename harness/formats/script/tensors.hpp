#pragma once

#include "harness/formats/script/reading.hpp"

namespace fxr {

/// Inputs that a script has built so far, by variable name.
using Variables = std::map<std::string, Input>;

/// Works out what an expression such as `torch.tensor([1, 2]).as_strided(...)` would build,
/// without running it. Constants that are not tensors become scalar inputs. Throws Malformed.
Input evaluate_input(const Expr& expr, const Variables& variables, Reading& reading);

/// Whether `call` is `torch.autograd.grad(x.sgn().sum(), x)`, the public way to a ZeroTensor.
bool is_zero_tensor_recipe(const Expr& call);

/// The input that an annotation such as `f32[s0, 8][8, 1]cuda:0` or `Sym(s0)` describes.
Input annotated_input(const Parameter& parameter, Reading& reading);

/// A tensor with these sizes and strides on a guessed storage that just holds it.
Tensor strided_tensor(const Expr& sizes, const Expr* strides, const Dtype& dtype, Reading& reading);

}  // namespace fxr
