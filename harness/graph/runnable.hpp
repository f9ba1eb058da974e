#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/graph/backends.hpp"
#include "harness/graph/graph.hpp"
#include "harness/graph/modes.hpp"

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

/// The state around a graph that decides how it is compiled and run.
struct Context {
  Level level = Level::Aten;
  const Backend* backend = &default_backend();
  std::map<std::string, Arg> config{};  ///< by full name, as in `torch._inductor.config.x`
  std::map<std::string, std::string> env{};
  bool grad = false;      ///< grad mode
  bool backward = false;  ///< also run the backward pass
  std::string role{};     ///< of an ATen graph: `inference`, `backward`, or empty
  Modes modes{};
  std::int64_t seed = 0;
  std::map<std::string, std::int64_t> groups{};  ///< process group name to size
  std::vector<std::string> imports{};            ///< modules that the user named
  std::string kernels{};                         ///< Python source that defines Triton kernels
  bool trusted =
      false;  ///< it may call any function of torch, and not just those on the allow-list
  bool found_below = false;  ///< it was reduced as an ATen graph, and then given to torch.compile
  bool guard_memory = false;
  bool guard_reads = true;  ///< otherwise only a write to a guard page faults
  Accuracy accuracy{};
  bool eager_raises = false;  ///< compiled code is then wrong if it does not
  std::string unsupported{};  ///< why the graph, though it was read, cannot be run

  /// As `mode="reduce-overhead"` does.
  [[nodiscard]] bool asks_for_cuda_graphs() const {
    const auto set = config.find("torch._inductor.config.triton.cudagraphs");
    return backend->uses_trees ||
           (backend->takes_aten() && set != config.end() && set->second.integer != 0);
  }
};

/// A graph with its inputs and context: all that a trial needs.
struct Runnable {
  Graph graph;
  Context context;

  /// Whether it takes three calls to be warmed up, recorded and replayed.
  [[nodiscard]] bool replays() const {
    return context.asks_for_cuda_graphs() && graph.uses_device("cuda");
  }
};

}  // namespace fxr
