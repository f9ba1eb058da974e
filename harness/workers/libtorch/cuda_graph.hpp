#pragma once

// Raw CUDA graphs. This needs the CUDA Toolkit's headers; without them, capture is unsupported.

#include <ATen/Context.h>

#include "interpreter.hpp"

#ifdef FXREDUCE_CUDA_TOOLKIT
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace worker {

/// Makes an asynchronous CUDA error show now.
inline void synchronize(const Values& values) {
  for (const auto& value : values) {
    if (value.isTensor() && value.toTensor().defined() && value.toTensor().is_cuda()) {
      at::detail::getCUDAHooks().deviceSynchronize(value.toTensor().device().index());
      return;
    }
  }
}

/// A graph that was captured once, and reads and writes the same memory at every replay.
class Captured {
 public:
  /// `inputs` become the graph's own. `on_capture` is called once the warm-up run has passed.
  template <typename OnCapture>
  Captured([[maybe_unused]] const Interpreter& interpreter, Values inputs,
           [[maybe_unused]] const OnCapture& on_capture)
      : inputs_(std::move(inputs)) {
#ifdef FXREDUCE_CUDA_TOOLKIT
    c10::cuda::device_synchronize();
    const c10::cuda::CUDAStreamGuard side_stream(c10::cuda::getStreamFromPool());
    outputs_ = interpreter.run(inputs_);
    c10::cuda::device_synchronize();
    on_capture();
    graph_ = new at::cuda::CUDAGraph;
    graph_->capture_begin();
    outputs_ = interpreter.run(inputs_);
    graph_->capture_end();
#else
    throw Unsupported(
        "capturing a CUDA graph needs a GPU, and the CUDA Toolkit's headers: set CUDA_HOME");
#endif
  }

  const Values& replay(const Values& inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].isTensor()) copy_storage(inputs_[i].toTensor(), inputs[i].toTensor());
    }
#ifdef FXREDUCE_CUDA_TOOLKIT
    graph_->replay();
    c10::cuda::device_synchronize();
#endif
    return outputs_;
  }

  [[nodiscard]] const Values& inputs() const { return inputs_; }

 private:
  /// Copies elements, or the whole storage where elements overlap and so cannot be written.
  static void copy_storage(const at::Tensor& to, const at::Tensor& from) {
    const auto bytes = [](const at::Tensor& tensor) {
      return at::empty({0}, tensor.options().dtype(at::kByte)).set_(tensor.storage());
    };
    const bool alike = to.strides() == from.strides() &&
                       to.storage_offset() == from.storage_offset() &&
                       to.storage().nbytes() == from.storage().nbytes();
    alike ? bytes(to).copy_(bytes(from)) : to.copy_(from);
  }

  Values inputs_;
  Values outputs_;
#ifdef FXREDUCE_CUDA_TOOLKIT
  /// Never destroyed: after a failed capture its destructor would abort, and hide the error.
  at::cuda::CUDAGraph* graph_ = nullptr;
#endif
};

}  // namespace worker
