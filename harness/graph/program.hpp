#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/graph/graph.hpp"

namespace fxr {

/// Where in torch.compile a graph was taken, and so where it goes back in.
enum class Level : std::uint8_t {
  Aten,   ///< after AOTAutograd: handed straight to Inductor
  Torch,  ///< after Dynamo: goes through the whole of torch.compile
};

/// How results are compared with eager's.
struct Accuracy {
  bool check = false;
  bool strict = false;  ///< integers must match even where fp64 shows that rounding decides them
  bool fp64 = true;
  bool ignore_non_fp = false;
  double tolerance = 1e-3;
};

inline constexpr auto kSetDefaultDtype = "torch.set_default_dtype";

/// The state around a graph that decides how it is compiled and run.
struct Context {
  Level level = Level::Aten;
  std::string backend = "inductor";
  std::map<std::string, Arg> config{};  ///< by full name, as in `torch._inductor.config.x`
  std::map<std::string, std::string> env{};
  bool grad = false;      ///< grad mode
  bool backward = false;  ///< also run the backward pass
  std::string role{};     ///< of an ATen graph: `inference`, `backward`, or empty
  std::map<std::string, std::string> autocast{};  ///< device type to dtype
  std::string matmul_precision = "highest";       ///< anything else allows TF32
  bool cudnn_tf32 = true;
  std::map<std::string, Arg> switches{};  ///< other state of torch: each setter with its argument
  std::int64_t seed = 0;
  std::map<std::string, std::int64_t> groups{};  ///< process group name to size
  std::vector<std::string> imports{};            ///< modules that the user named
  std::string kernels{};                         ///< Python source that defines Triton kernels
  bool guard_memory = false;
  bool guard_reads = true;  ///< otherwise only a write to a guard page faults
  Accuracy accuracy{};
};

/// All that a trial needs.
struct Program {
  Graph graph;
  Context context;
};

}  // namespace fxr
