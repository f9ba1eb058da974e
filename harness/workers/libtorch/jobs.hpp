#pragma once

// What a process of the libtorch worker does with one request.

#include <functional>

#include "scenario.hpp"

#if __has_include(<torch/csrc/inductor/aoti_package/model_package_loader.h>)
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#define FXREDUCE_AOTI
#endif

namespace worker {

using Announce = std::function<void(const std::string& phase)>;

inline Values run_package([[maybe_unused]] const std::string& path,
                          [[maybe_unused]] const Values& arguments) {
#ifdef FXREDUCE_AOTI
  std::vector<at::Tensor> tensors;
  for (const auto& value : arguments) {
    if (value.isTensor()) tensors.push_back(value.toTensor());
  }
  // Outputs may be the package's constants, so it stays loaded.
  static torch::inductor::AOTIModelPackageLoader loader(path);
  const auto outputs = loader.run(tensors);
  return {outputs.begin(), outputs.end()};
#else
  throw Unsupported("this libtorch cannot load AOTInductor packages; torch 2.6 or later can");
#endif
}

/// Captures on other values than those of the replay, so that a value baked in shows.
inline Values run_captured(const Json& graph, Values& inputs, const Announce& announce) {
  const Values others = build_inputs(graph.at("inputs"));
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (!others[i].isTensor() || graph.at("inputs").at(i).at("role") == "constant") continue;
    const at::Tensor& tensor = others[i].toTensor();
    if (tensor.is_floating_point())
      at::empty({0}, tensor.options()).set_(tensor.storage()).mul_(0.75);
  }
  Captured captured(Interpreter(graph), others, [&] { announce("capture"); });
  announce("run");
  Values outputs = captured.replay(inputs);
  inputs = captured.inputs();
  return outputs;
}

inline Values passed_arguments(const Json& graph, const Values& inputs) {
  Values arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (graph.at("inputs").at(i).at("role") != "constant") arguments.push_back(inputs[i]);
  }
  return arguments;
}

inline Json run_trial(const Json& request, const Announce& announce) {
  const Json& graph = request.at("program").at("graph");
  const Json& context = request.at("program").at("context");
  at::globalContext().setFloat32MatmulPrecision(context.at("matmul_precision").get<std::string>());
  at::globalContext().setAllowTF32CuDNN(context.at("cudnn_tf32"));
  Values inputs = build_inputs(graph.at("inputs"));
  const Json::json_pointer default_dtype("/switches/torch.set_default_dtype/name");
  const std::string name = context.value(default_dtype, "torch.float32");
  c10::set_default_dtype(c10::scalarTypeToTypeMeta(dtype_named(name.substr(name.find('.') + 1))));
  Values outputs;
  announce(context.at("backend") == "aoti" ? "run" : "eager");
  if (context.at("backend") == "aoti") {
    outputs = run_package(request.at("package"), passed_arguments(graph, inputs));
  } else if (context.at("backend") == "libtorch-cudagraph") {
    outputs = run_captured(graph, inputs, announce);
  } else {
    outputs = Interpreter(graph).run(inputs);
  }
  synchronize(inputs);
  synchronize(outputs);
  if (context.at("accuracy").at("check") == false) return Json::object();
  Json saved = Json::object();
  std::ofstream file("values.bin", std::ios::binary);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    saved["output " + std::to_string(i)] = save(outputs[i], file);
  const Values arguments = passed_arguments(graph, inputs);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& mutated = request.at("mutated");
    if (std::count(mutated.begin(), mutated.end(), i) > 0)
      saved["input " + std::to_string(i)] = save(arguments[i], file);
  }
  return {{"values", saved}};
}

inline Json describe_failure(const char* type, const std::string& message) {
  const std::string node = running_node().data();
  Json result{{"exception", type}, {"message", message}, {"frames", Json::array()}};
  if (node.empty()) return result;
  result["blame"] = Json::array({Json::array({node.substr(0, node.find(' '))})});
  result["frames"].push_back({"libtorch", 0, "dispatch", node.substr(node.find(' ') + 1)});
  return result;
}

/// Returns the job's result, whatever it throws.
inline Json run_job(const Json& request, const Announce& announce) {
  try {
    announce("load");
    return request.at("job") == "scenario" ? Json{{"answer", RawScenario(request).run()}}
                                           : run_trial(request, announce);
  } catch (const Unsupported& error) {
    return {{"unsupported", error.what()}};
  } catch (const c10::Error& error) {
    return describe_failure("c10::Error", error.what_without_backtrace());
  } catch (const std::exception& error) {
    return describe_failure("std::exception", error.what());
  }
}

}  // namespace worker
