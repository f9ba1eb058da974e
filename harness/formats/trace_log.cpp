#include "harness/formats/trace_log.hpp"

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/script.hpp"

namespace fxr {
namespace {

/// The `def forward(...)` of a printed graph, reduced to its parameter names.
std::string parameter_names(std::string_view graph, std::string_view start) {
  const auto at = graph.find("def forward(", graph.find(start));
  if (at == std::string_view::npos) return "";
  std::string names;
  bool skipping = false;
  for (const auto line : lines(graph.substr(at, graph.find("):", at) - at))) {
    for (const char c : line.substr(0, line.find('#'))) {
      if (c == '"') skipping = !skipping;
      if (!skipping && is_word(c)) names += c;
    }
  }
  return names;
}

}  // namespace

bool is_trace_log(std::string_view text) {
  const auto header = first_line(text);
  return header.size() > 5 && header[0] == 'V' && is_digit(header[1]) && contains(header, "] {\"");
}

void read_trace_log(std::string_view text, const std::string& file, const ReadOptions& options,
                    Loaded& loaded) {
  const auto all = lines(text);
  const auto before = loaded.entries.size();
  // Only the annotated graphs hold the sub-graphs and symbols that old scripts lose.
  std::map<std::string, std::string> annotated;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto header = all[i];
    const bool script = contains(header, R"("name": "fx_graph_runnable")");
    if (header.starts_with('\t') ||
        (!script && !contains_any(header, {"{\"aot_forward_graph\"", "{\"aot_backward_graph\"",
                                           "{\"aot_inference_graph\""}))) {
      continue;
    }
    const auto first = i + 2;
    std::string payload;
    while (i + 1 < all.size() && (all[i + 1].starts_with('\t') || all[i + 1].empty())) {
      const auto line = all[++i];
      payload.append(line.substr(line.empty() ? 0 : 1)).push_back('\n');
    }
    if (!script) {
      annotated[parameter_names(payload, "class ")] = payload;
      continue;
    }
    try {
      read_scripts({{.file = file,
                     .folder = fs::path(file).parent_path(),
                     .text = payload,
                     .first_line = first,
                     .readable = annotated[parameter_names(payload, "class Repro")]}},
                   options, loaded);
    } catch (const InputError& fault) {
      loaded.warn(std::string("skipped a graph: ") + fault.what());
    }
  }
  if (loaded.entries.size() > before) return;
  throw InputError(file, all.size(),
                   "this trace log has no readable fx_graph_runnable record" +
                       (loaded.warnings.empty() ? "" : " (" + loaded.warnings.back() + ")"));
}

}  // namespace fxr
