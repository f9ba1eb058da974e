#include "harness/graph/backends.hpp"

#include <algorithm>
#include <array>

namespace fxr {

std::span<const Backend> backends() {
  static constexpr auto kBackends = std::to_array<Backend>({
      {.name = "eager", .stage = "eager", .compiles = false},
      {.name = "dynamo", .stage = "Dynamo", .torch_name = "eager"},
      {.name = "aot_eager", .stage = "AOTAutograd", .torch_name = "aot_eager"},
      {.name = "aot_eager_decomp_partition",
       .stage = "AOTAutograd",
       .torch_name = "aot_eager_decomp_partition"},
      {.name = "cudagraphs",
       .stage = "CUDA graphs",
       .torch_name = "cudagraphs",
       .uses_trees = true},
      {.name = "inductor", .stage = "Inductor", .torch_name = "inductor", .builds_kernels = true},
      {.name = "aoti",
       .stage = "AOTInductor",
       .helper = "compile_aoti",
       .builds_kernels = true,
       .runs_in_cpp = true},
      {.name = "libtorch", .stage = "eager", .compiles = false, .runs_in_cpp = true},
      {.name = "libtorch-cudagraph",
       .stage = "CUDA graph capture",
       .helper = "capture_cuda_graph",
       .runs_in_cpp = true,
       .captures = true},
  });
  return kBackends;
}

const Backend* find_backend(std::string_view Backend::*field, std::string_view value) {
  const auto all = backends();
  const auto found = std::ranges::find(all, value, field);
  return value.empty() || found == all.end() ? nullptr : &*found;
}

const Backend& eager_backend() { return *find_backend(&Backend::name, "eager"); }
const Backend& default_backend() { return *find_backend(&Backend::name, "inductor"); }
const Backend& trees_backend() { return *find_backend(&Backend::name, "cudagraphs"); }
const Backend& packaging_backend() { return *find_backend(&Backend::name, "aoti"); }

}  // namespace fxr
