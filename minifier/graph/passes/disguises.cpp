#include "harness/base/text.hpp"
#include "harness/formats/repro_inputs.hpp"
#include "harness/graph/allow.hpp"
#include "minifier/graph/passes/passes.hpp"
#include "minifier/share/constants.hpp"

namespace fxr {
namespace {

/// The elements of a storage that stands in the script. Nothing for one that goes in a file.
std::optional<std::vector<Arg>> elements_of(const Tensor& tensor) {
  const Dtype& dtype = tensor.type();
  if (tensor.storage.bytes / dtype.size > InputWriter::kMostInline ||
      dtype.kind == Dtype::Kind::Bits)
    return std::nullopt;
  const auto bytes = TensorStore::read(tensor.storage);
  std::vector<Arg> elements;
  for (std::size_t at = 0; at + dtype.size <= bytes.size(); at += dtype.size)
    elements.push_back(decode_element(dtype, &bytes[at]));
  return elements;
}

double value_of(const Arg& number) {
  return number.is(Arg::Kind::Float) ? number.real : static_cast<double>(number.integer);
}

void add_values(const Graph& graph, PrivateParts& parts) {
  for (const Input& input : graph.inputs) {
    if (!input.tensor || !input.tensor->storage.blob) continue;
    const auto elements = elements_of(*input.tensor);
    if (!elements) parts.push_back({"the values of " + input.name + ", in its `input-*` file"});
    for (const Arg& element : elements.value_or(std::vector<Arg>{})) {
      walk(element, [&](const Arg& number) {
        if (!is_plain_number(value_of(number))) add_once(parts, number_part(value_of(number)));
      });
    }
  }
  for (const Graph& body : graph.bodies) add_values(body, parts);
}

bool round_values(Graph& graph, std::size_t index, std::size_t attempt, TensorStore& store) {
  const auto& tensor = graph.inputs[index].tensor;
  auto elements = tensor && tensor->storage.blob ? elements_of(*tensor) : std::nullopt;
  if (!elements) return false;
  std::string bytes;
  for (std::size_t at = 0; at < elements->size(); ++at) {
    walk(elements->at(at), [&](Arg& number) { make_plain(number, at, attempt); });
    encode_element(tensor->type(), elements->at(at), bytes);
  }
  if (bytes == TensorStore::read(tensor->storage).substr(0, bytes.size())) return false;
  const Blob blob = store.put(bytes);
  const std::string id = tensor->storage.id;
  for (Input& input : graph.inputs) {
    if (input.tensor && input.tensor->storage.id == id) input.tensor->storage.blob = blob;
  }
  return true;
}

}  // namespace

PrivateParts private_parts_of(const Runnable& runnable) {
  const Context& context = runnable.context;
  PrivateParts parts = private_constants(runnable.graph);
  const auto add = [&](const Arg& arg) {
    if (const auto part = private_part_in(arg)) add_once(parts, *part);
  };
  add_values(canonical(runnable.graph), parts);
  for (const auto& entry : context.config) walk(entry.second, add);
  for (const auto& entry : context.env) {
    if (env_permission(entry.first, entry.second) != Permission::Allowed)
      add(Arg::string(entry.second));
  }
  add(Arg::number(context.seed));
  for (const auto& module : context.imports)
    parts.push_back({"the module " + module + ", with its ops"});
  if (!context.kernels.empty()) parts.push_back({"the source of your Triton kernels"});
  return parts;
}

GraphProposals propose_plain_constants(const State& state, TensorStore& store) {
  GraphProposals proposals;
  for (const auto& edit : plain_constant_edits(state.runnable.graph)) {
    proposals.push_back(changing(state, [edit](Runnable& runnable) {
      edit(runnable.graph);
      return true;
    }));
  }
  for (const std::size_t attempt : {0, 1}) {
    for (std::size_t at = 0; at < state.runnable.graph.inputs.size(); ++at)
      proposals.push_back(changing(state, [at, attempt, &store](Runnable& runnable) {
        return round_values(runnable.graph, at, attempt, store);
      }));
  }
  return proposals;
}

}  // namespace fxr
