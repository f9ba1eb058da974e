#pragma once

// Runs a cudagraph scenario on raw CUDA graphs, and invalidates outputs as a runtime would.

#include <ATen/ops/from_blob.h>

#include "cuda_graph.hpp"

namespace worker {

class RawScenario {
 public:
  explicit RawScenario(const Json& request)
      : request_(request), whole_storage_(request.at("runtime") == "raw") {
    for (const auto& input : request.at("inputs")) renew(input);
  }

  /// What each step that reads a tensor saw. It ends early if a step's result is lost.
  Json run() {
    std::size_t index = 0;
    for (const auto& op : request_.at("ops")) {
      Json seen{{"op", index++}, {"status", "intact"}};
      try {
        perform(op, seen);
      } catch (const c10::Error& error) {
        if (error.msg().find(kOverwritten) == std::string::npos) throw;
        seen["status"] = "raised";
      }
      seen_.push_back(seen);
      if (seen.at("status") == "raised" && op.at("kind") != "read") break;
    }
    return seen_;
  }

 private:
  static constexpr const char* kOverwritten =
      "accessing a CUDA graph's output that has been overwritten";

  struct Held {
    at::Tensor tensor;
    at::Tensor expected;
    at::Tensor base{};  ///< the output that an alias came from
  };

  void renew(const Json& input) {
    const at::Tensor tensor =
        at::randn(input.at("shape").get<std::vector<int64_t>>(), at::device(at::kCUDA));
    held_[input.at("name")] = {tensor, tensor.clone()};
  }

  static bool raises(const at::Tensor& tensor) {
    try {
      return tensor.clone(), false;
    } catch (const c10::Error&) {
      return true;
    }
  }

  static void check(const Held& held, Json& seen) {
    if (held.base.defined()) seen["base_raises"] = raises(held.base);
    if (!held.tensor.clone().allclose(held.expected, 0, 0, true)) seen["status"] = "overwritten";
  }

  static at::Tensor alias(const at::Tensor& tensor, const std::string& how) {
    if (how == "slice") return tensor.dim() > 0 ? tensor.slice(0, 0) : tensor.alias();
    if (how == "view") return tensor.view(tensor.sizes());
    if (how == "contiguous") return tensor.contiguous();
    if (how == "data") return tensor.variable_data();
    if (how == "detach") return tensor.detach();
    return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.options());
  }

  void perform(const Json& op, Json& seen) {
    const std::string kind = op.at("kind");
    if (kind == "call") return call(op, seen);
    if (kind == "backward")
      throw Unsupported("raw CUDA graphs have no backward pass; use --runtime trees");
    for (const auto& name : op.at("args")) {
      const Held held = held_.at(name);
      if (kind == "read" || kind == "copy") check(held, seen);
      if (kind == "drop") held_.erase(name);
      if (kind == "keep") held_[op.at("outs").at(0)] = held;
      if (kind == "copy") held_[op.at("outs").at(0)] = {held.tensor.clone(), held.tensor.clone()};
      if (kind == "alias")
        held_[op.at("outs").at(0)] = {alias(held.tensor, op.at("how")), held.expected,
                                      held.base.defined() ? held.base : held.tensor};
    }
  }

  void start_generation() {
    for (const auto& output : outputs_) {
      if (whole_storage_) {
        output.storage()
            .unsafeGetStorageImpl()
            ->release_data_and_set_meta_custom_data_ptr_error_msg_(kOverwritten);
      } else {
        output.unsafeGetTensorImpl()->release_storage_and_set_meta_custom_data_ptr_error_msg_(
            kOverwritten);
      }
    }
    outputs_.clear();
    calls_.clear();
  }

  /// Within a generation each call of a graph needs memory of its own, and so its own capture.
  Captured& capture_for(const Json& op, const Interpreter& interpreter, const Values& args) {
    const std::pair<std::string, int> key{op.at("aten").dump(), calls_[op.at("aten").dump()]++};
    if (captures_.count(key) == 0) {
      Values own;
      for (const auto& arg : args) own.emplace_back(arg.toTensor().clone());
      captures_.emplace(key, Captured(interpreter, own, [] {}));
    }
    return captures_.at(key);
  }

  void call(const Json& op, Json& seen) {
    for (const auto& input : request_.at("inputs")) {
      if (input.at("parameter") == false) renew(input);
    }
    if (op.at("starts_generation") == true) start_generation();
    const Interpreter interpreter(request_.at("aten").at(op.at("aten").get<std::size_t>()));
    Values args;
    for (const auto& name : op.at("args")) {
      check(held_.at(name), seen);
      args.emplace_back(held_.at(name).tensor);
    }
    const Values eager = interpreter.run(args);
    const Values replayed =
        op.at("eager") == true ? eager : capture_for(op, interpreter, args).replay(args);
    for (std::size_t i = 0; i < eager.size(); ++i) {
      at::Tensor output = eager[i].toTensor();
      if (op.at("eager") == false && op.at("pooled").at(i) == true) {
        // Each output gets a storage object of its own, so that it can be invalidated for good.
        output = outputs_.emplace_back(alias(replayed[i].toTensor(), "pointer"));
        if (!output.allclose(eager[i].toTensor(), 1e-3, 1e-3, true)) seen["wrong"] = true;
      }
      held_[op.at("outs").at(i)] = {output, output.clone()};
    }
  }

  const Json& request_;
  bool whole_storage_;
  std::map<std::string, Held> held_;
  std::map<std::pair<std::string, int>, Captured> captures_;
  std::map<std::string, int> calls_;
  std::vector<at::Tensor> outputs_;
  Json seen_ = Json::array();
};

}  // namespace worker
