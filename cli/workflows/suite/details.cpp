#include "cli/workflows/suite/details.hpp"

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"

namespace fxr {

Json sketch(const Graph& graph) {
  constexpr std::size_t kMostDrawn = 40;
  if (graph.nodes.size() + graph.inputs.size() > kMostDrawn) return nullptr;
  Json boxes = Json::array();
  std::unordered_map<std::string, std::size_t> positions;
  for (const auto& input : graph.inputs) {
    positions[input.name] = boxes.size();
    boxes.push_back({{"label", input.tensor ? describe(*input.tensor) : to_python(input.scalar)},
                     {"input", true},
                     {"from", Json::array()}});
  }
  for (const auto& node : graph.nodes) {
    Json from = Json::array();
    for (const auto& operand : node.operands()) from.push_back(positions.at(operand));
    positions[node.name] = boxes.size();
    boxes.push_back({{"label", node.op_name()}, {"input", false}, {"from", from}});
  }
  return boxes;
}

std::string excerpt(const std::string& path) {
  constexpr std::uintmax_t kMostShown = 12000;
  if (!is_file(path)) return "";
  const auto text =
      read_range(path, 0, static_cast<std::int64_t>(std::min(fs::file_size(path), kMostShown + 1)));
  return text.find('\0') == std::string::npos ? shorten(text, kMostShown) : "";
}

}  // namespace fxr
