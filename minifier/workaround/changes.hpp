#pragma once

#include "minifier/explain/explain.hpp"
#include "minifier/workaround/files.hpp"

/// The changes to a user's source that may get round a bug. None is known to until it is tested.
namespace fxr {

struct Amendment {
  std::string what;
  std::string cost;
  std::map<fs::path, std::string> files;  ///< their new text
  std::optional<Place> guilty{};          ///< the line that it blames
};
using Amendments = std::vector<Amendment>;

/// What is known about a program and where it meets its bug.
struct Locations {
  SourceFiles& files;
  fs::path script{};            ///< the user's file that runs first
  std::vector<Place> guilty{};  ///< lines of compiled code, the likeliest first, libraries' too
  std::vector<Place> calls{};   ///< lines that call compiled code, or lead to such a call
  std::vector<fs::path> own{};  ///< all the user's files that are known
  bool fullgraph = false;
  bool cuda_graphs = false;
};

/// One setting of the compiler.
struct Setting {
  std::string key;
  Arg value;
  std::string cost;
  bool is_heavy = false;  ///< it slows all compiled code, so a change to one line is the better

  [[nodiscard]] Cure cure() const { return {.name = key, .config = {{key, value}}}; }
};

/// Those that may help, the mildest first. With `below_dynamo`, Inductor's are among them.
std::vector<Setting> known_settings(bool below_dynamo, bool on_gpu);
Amendments change_setting(const Setting& setting, const Locations& locations);

/// The pass that is at fault switched off, or its op left to eager in place of its lowering.
Amendments do_without(const Part& part, const Locations& locations);

/// A guilty expression or function run outside the graph, or the graph broken before it.
Amendments leave_the_graph(const Locations& locations);
/// `clone()` or `contiguous()`, on what is passed to and from compiled code and on guilty values.
Amendments copy_tensors(const Locations& locations);
Amendments mark_steps(const Locations& locations);
/// Other arguments to torch.export.export and torch.compile, a cheaper backend last.
Amendments compile_otherwise(const Locations& locations);

/// `app.py:12`.
std::string short_name(const Place& place);

}  // namespace fxr
