#include <fmt/format.h>

#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/repro.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/unsupported.hpp"
#include "harness/process/workspace.hpp"

namespace fxr {
namespace {

Json summary_of(const Entry& entry) {
  const Graph& graph = entry.runnable.graph;
  return {{"label", entry.label},
          {"ops", graph.ops()},
          {"inputs", graph.arguments()},
          {"outputs", graph.outputs.size()},
          {"after", entry.runnable.context.level == Level::Aten ? "aot" : "dynamo"},
          {"suspect", entry.suspect}};
}

std::string listing_of(Runnable runnable) {
  const Graph graph = canonical(std::move(runnable.graph));
  std::string out;
  for (const auto& [key, value] : runnable.context.config)
    out += fmt::format("{} = {}\n", key, to_python(value));
  for (const auto& input : graph.inputs) {
    out += fmt::format("# {}: {}{}\n", input.name,
                       input.tensor ? describe(*input.tensor) : to_python(input.scalar),
                       input.tensor && input.tensor->storage.guessed ? ", no data" : "");
  }
  return out + graph_source(graph);
}

}  // namespace

int show_command(const Arguments& arguments) {
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  TensorStore store(workspace.path() / "store");
  Loaded loaded = load_input(arguments, settings, store);
  Json graphs = Json::array();
  auto text = fmt::format("format: {}\n", loaded.format);
  for (const auto& entry : loaded.entries) {
    const Graph& graph = entry.runnable.graph;
    graphs.push_back(summary_of(entry));
    text += fmt::format("graph {}: {}, {}, {}: {}{}\n", graphs.size(),
                        plural(graphs.back()["ops"], "op"), plural(graph.arguments(), "input"),
                        plural(graph.outputs.size(), "output"), entry.label,
                        entry.suspect ? " (in use when the program failed)" : "");
    if (const auto why = why_unsupported(entry.runnable); !why.empty())
      loaded.warn(fmt::format("{}: cannot be run: {}", entry.label, why));
    if (const auto guessed = count_guessed(graph); guessed > 0) {
      loaded.warn(fmt::format("{}: no saved data for {}; values are generated from a seed",
                              entry.label, plural(guessed, "input")));
    }
  }
  Json json = graphs[0];
  json.update({{"format", loaded.format}, {"warnings", loaded.warnings}, {"graphs", graphs}});
  if (!arguments.json) {
    print_warnings(loaded);
    text += loaded.entries.size() == 1 ? "\n" + listing_of(std::move(loaded.entries[0].runnable))
                                       : "\n--graph N shows one of them.";
  }
  print_result(arguments, json, text);
  return kDone;
}

}  // namespace fxr
