#pragma once

#include "harness/base/json.hpp"
#include "harness/graph/graph.hpp"

/// torch.export's JSON schema. These throw Malformed or a JSON exception.
namespace fxr {

/// The inputs have their metadata and guessed storages.
/// Sets `unsupported` to the reason if the graph holds what the IR cannot.
Graph read_export_graph(const Json& graph, std::string& unsupported);
Tensor read_export_tensor(const Json& meta, std::string storage_id);

}  // namespace fxr
