#pragma once

#include "minifier/result.hpp"

/// Finding out more about a failure once it is small.
namespace fxr {

/// The earliest stage of torch.compile that is enough to make `program` fail.
std::string stage_at_fault(const Program& program, const Target& target, Runner& runner);

/// The pass or lowering that PyTorch's compiler bisector names, or "". It gives up after `seconds`.
std::string inductor_part_at_fault(const Program& program, const Target& target, Runner& runner,
                                   double seconds);

/// A variant to try besides those of the passes: the same program with scalar CPU kernels.
Program without_vector_kernels(Program program);

}  // namespace fxr
