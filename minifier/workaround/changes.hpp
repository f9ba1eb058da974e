#pragma once

#include <set>

#include "minifier/explain/explain.hpp"
#include "minifier/workaround/files.hpp"

/// The changes to a user's source that may get round a bug. None is known to until it is tested.
namespace fxr {

struct Amendment {
  /// What it may do to a program even without the compiler.
  enum class Risk : std::uint8_t { None, CopiesValue, CopiesArgument };

  std::string what;
  std::string cost;
  std::map<fs::path, std::string> files;  ///< their new text
  std::optional<Place> guilty{};          ///< the line that it blames
  /// What it is, in words that hold none of the user's. If this is empty, `what` holds none.
  std::string kind{};
  Risk risk = Risk::None;

  // A saved call runs none of the code around it, so it gets the change through these.
  bool reaches_call = true;
  std::vector<std::string> opening{};            ///< statements that run first
  std::map<std::string, std::string> options{};  ///< of the compiler, as Python; `None` drops one
};
using Amendments = std::vector<Amendment>;

/// What is known about a program and where it meets its bug.
struct Locations {
  SourceFiles& files;
  fs::path script{};            ///< the user's file that runs first
  std::vector<Place> guilty{};  ///< lines of compiled code, the likeliest first, libraries' too
  std::vector<Place> calls{};   ///< lines that call compiled code, or lead to such a call
  std::vector<fs::path> own{};  ///< all the user's files that are known
  std::optional<Place> compiled_at{};
  std::set<std::string> suspects{};  ///< the functions and operators that the repro still has
  bool fullgraph = false;
  bool cuda_graphs = false;
  bool only_exports = false;
  bool in_thread = false;  ///< the call is not made in the main thread
};

/// One setting of the compiler.
struct Setting {
  enum class Reach : std::uint8_t {
    Narrow,  ///< it names one part of the compiler, and costs less than any change to the code
    Wide,
    Heavy,  ///< it slows all compiled code
  };

  std::string key;
  Arg value;
  std::string cost;
  Reach reach = Reach::Wide;

  [[nodiscard]] Cure cure() const { return {.name = key, .config = {{key, value}}}; }
};

/// Those that may help, the mildest first. With `below_dynamo`, Inductor's are among them.
std::vector<Setting> known_settings(bool below_dynamo, bool on_gpu);
Amendments change_setting(const Setting& setting, const Locations& locations);

/// The pass that is at fault switched off, or its op left to eager in place of its lowering.
Amendments do_without(const Part& part, const Locations& locations);

/// A guilty expression run outside the graph, the narrowest first.
Amendments leave_with_expression(const Locations& locations);
/// The same for the block or the function around it, or the graph broken before it.
Amendments leave_with_block(const Locations& locations);
/// `clone()` or `contiguous()`, on what is passed to and from compiled code and on guilty values.
Amendments copy_tensors(const Locations& locations);
Amendments mark_steps(const Locations& locations);
/// The end of fullgraph=True, which forbids a graph break.
Amendments allowing_breaks(const Locations& locations);
/// Each of `changes` together with that.
Amendments without_fullgraph(const Amendments& changes, const Locations& locations);
/// One keyword given to each call of torch.compile.
Amendments compile_with(const std::string& keyword, const std::string& value, std::string cost,
                        const Locations& locations);
/// Other arguments to torch.export.export and torch.compile, a cheaper backend last.
Amendments compile_otherwise(const Locations& locations);

/// A change that only adds `statements` at the start of the script. Nothing if there is no script.
Amendments opening_with(std::string what, std::string cost, std::vector<std::string> statements,
                        const Locations& locations);
/// Calls `visit` with the statement at each of these places that is the user's, once for each.
void each_statement(
    const std::vector<Place>& places, const Locations& locations,
    const std::function<void(const Place&, const SourceFile&, const Syntax&)>& visit);
/// Inserted code names torch, which a file may have imported only parts of.
Amendments importing_torch(Amendments changes, const Locations& locations);
/// `app.py:12`.
std::string short_name(const Place& place);

}  // namespace fxr
