#include "harness/formats/archive/pt2.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/archive/export_graph.hpp"
#include "harness/formats/archive/pickle.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// Old archives write non-finite floats bare, which is not JSON. Newer ones quote them.
std::string quote_non_finite(std::string_view text) {
  std::string out;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto rest = text.substr(i);
    const std::size_t bare =
        quoted
            ? 0
            : (rest.starts_with("NaN")
                   ? 3
                   : (rest.starts_with("Infinity") ? 8 : (rest.starts_with("-Infinity") ? 9 : 0)));
    if (bare > 0) {
      out += fmt::format("\"{}\"", rest.substr(0, bare));
      i += bare - 1;
      continue;
    }
    if (text[i] == '"') quoted = !quoted;
    if (text[i] == '\\' && rest.size() > 1) out += text[i++];
    out += text[i];
  }
  return out;
}

class Pt2Reader {
 public:
  Pt2Reader(const fs::path& path, const ReadOptions& options, Loaded& loaded)
      : zip_(path, options.store), store_(options.store), loaded_(loaded) {}

  Runnable read() {
    const auto entry = graph_entry();
    const std::string model = fs::path(entry).stem();
    const Json module = parse_json(quote_non_finite(zip_.read(entry)), zip_.label() + "/" + entry)
                            .at("graph_module");
    Graph graph = read_export_graph(module.at("graph"), unsupported_);
    for (const std::string kind : {"weights", "constants"}) {
      add_raw(fmt::format("data/{}/", kind), fmt::format("{}_{}_config.json", model, kind));
    }
    for (const auto& name :
         {"data/weights/" + model + ".pt", "data/constants/" + model + ".pt",
          std::string("serialized_state_dict.pt"), std::string("serialized_constants.pt")}) {
      for (auto& saved : unpickle(name)) named_[saved.key] = std::move(saved.tensor);
    }
    examples_ =
        unpickle(zip_.has("serialized_example_inputs.pt") ? "serialized_example_inputs.pt"
                                                          : "data/sample_inputs/" + model + ".pt");
    attach(graph, module.at("signature").at("input_specs"));
    validate(graph);
    return {.graph = std::move(graph),
            .context = {.level = Level::Torch, .unsupported = unsupported_}};
  }

 private:
  [[nodiscard]] std::string graph_entry() const {
    for (const auto& name : zip_.names()) {
      if (name == "serialized_exported_program.json" ||
          (name.starts_with("models/") && name.ends_with(".json")))
        return name;
    }
    throw InputError(
        zip_.label(),
        "this zip archive holds no exported graph; a compiled AOTInductor package or a "
        "torch.save file has none");
  }

  void add_raw(const std::string& folder, const std::string& index) {
    if (!zip_.has(folder + index)) return;
    const Json config =
        parse_json(zip_.read(folder + index), zip_.label() + "/" + folder + index).at("config");
    for (const auto& item : config.items()) {
      if (item.value().value("use_pickle", false)) {
        unsupported_ = shorten(item.key(), 60) +
                       " is a tensor subclass or an object, which only a pickle describes";
        continue;
      }
      Tensor tensor = read_export_tensor(item.value().at("tensor_meta"), "");
      tensor.storage = zip_.locate(folder + item.value().at("path_name").get<std::string>());
      named_[item.key()] = std::move(tensor);
    }
  }

  std::vector<SavedTensor> unpickle(const std::string& name) {
    if (!zip_.has(name) || zip_.locate(name).bytes == 0) return {};
    try {
      return read_saved_tensors(Zip(zip_.locate(name), zip_.label() + "/" + name, store_));
    } catch (const Malformed& fault) {
      loaded_.warn(fmt::format("{}/{}: ignored, and nothing in it was run: {}", zip_.label(), name,
                               fault.what()));
      return {};
    }
  }

  void attach(Graph& graph, const Json& specs) {
    std::map<std::string, std::pair<std::string, Input::Role>> held;
    for (const auto& spec : specs) {
      for (const std::string kind : {"parameter", "buffer", "tensor_constant"}) {
        if (!spec.contains(kind)) continue;
        const auto role = kind == "parameter"
                              ? Input::Role::Parameter
                              : (kind == "buffer" ? Input::Role::Argument : Input::Role::Constant);
        held[spec.at(kind).at("arg").at("name")] = {spec.at(kind).at(kind + "_name"), role};
      }
    }
    std::size_t example = 0;
    for (auto& input : graph.inputs) {
      if (!input.tensor) continue;
      if (const auto found = held.find(input.name); found != held.end()) {
        input.role = found->second.second;
        if (named_.contains(found->second.first))
          take_data(*input.tensor, named_[found->second.first]);
      } else if (example < examples_.size()) {
        take_data(*input.tensor, examples_[example++].tensor);
      }
    }
  }

  static void take_data(Tensor& declared, const Tensor& saved) {
    if (saved.dtype != declared.dtype || saved.sizes != declared.sizes) return;
    declared.strides = saved.strides;
    declared.offset = saved.offset;
    declared.storage = saved.storage;
  }

  Zip zip_;
  TensorStore& store_;
  Loaded& loaded_;
  std::map<std::string, Tensor> named_;
  std::vector<SavedTensor> examples_;
  std::string unsupported_;
};

}  // namespace

Runnable read_pt2(const fs::path& path, const ReadOptions& options, Loaded& loaded) {
  try {
    return Pt2Reader(path, options, loaded).read();
  } catch (const Malformed& fault) {
    throw InputError(path, fault.what());
  } catch (const Json::exception& fault) {
    throw InputError(path, fmt::format("its graph does not follow torch.export's schema: {}",
                                       shorten(fault.what(), 200)));
  }
}

}  // namespace fxr
