#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/base/files.hpp"
#include "harness/graph/backends.hpp"
#include "harness/graph/graph.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

inline constexpr int kScenarioVersion = 1;

/// A node with this target passes its value on, and marks it as one that the graph caches.
inline constexpr std::string_view kCached = "torch.ops.fxreduce.cached";

struct Step {
  enum class Kind : std::uint8_t {
    Call,
    FillCache,  ///< a call that is not compiled
    Alias,
    Copy,
    Keep,  ///< another name for the same tensor; also how an output is fed back
    MarkStep,
    Backward,
    Read,
    Drop,
    Repeat,
  };

  Kind kind = Kind::Read;
  std::string graph{};
  std::vector<std::string> args{};
  std::vector<std::string> outs{};
  std::string how{};
  std::int64_t count = 0;
  std::vector<Step> body{};
  std::size_t line = 0;
};

/// What it takes to make up a tensor.
struct Likeness {
  Sizes shape{};
  std::string dtype = "float32";
  std::int64_t below = 0;  ///< of integers, which start at 0; 0 for floats
  bool on_cpu = false;     ///< even where there is a GPU

  [[nodiscard]] bool is_plain() const { return dtype == "float32" && !on_cpu; }
  bool operator==(const Likeness&) const = default;
};

/// A tensor of the program's own.
struct ScenarioInput {
  enum class Kind : std::uint8_t {
    Fresh,  ///< it has new values at every call
    Parameter,
    Buffer,  ///< it keeps its values, and its address is static
  };

  std::string name;
  Likeness like;
  Kind kind = Kind::Fresh;
};

/// A short program of compiled calls and uses of their outputs. docs/cudagraphs.md has the format.
struct Scenario {
  std::string file{};
  std::vector<ScenarioInput> inputs{};
  std::map<std::string, Graph> graphs{};  ///< each node's `source` is its place in the file
  std::vector<Step> steps{};
  bool grad = false;
  std::int64_t rounds = 3;  ///< enough for warm-up, recording and replay
  std::string inject{};
  const Backend* backend = &default_backend();  ///< Inductor, or the trees alone
  /// What the nodes of each graph gave in a program, which lets inputs take their place. It is not
  /// stored.
  std::shared_ptr<const std::map<std::string, std::map<std::string, Likeness>>> values{};

  /// Nested steps included.
  [[nodiscard]] std::size_t size() const;
};

std::string_view to_string(Step::Kind kind);

/// Removes the nodes that no output and no write to a tensor depends on. The inputs stay.
void drop_idle_nodes(Graph& graph);

/// Whether the file is YAML with steps, rather than a graph.
bool is_scenario_file(const fs::path& path);
Scenario parse_scenario(const std::string& text, const std::string& file, TensorStore& store);
Scenario read_scenario(const fs::path& path, TensorStore& store);
std::string write_scenario(const Scenario& scenario);

}  // namespace fxr
