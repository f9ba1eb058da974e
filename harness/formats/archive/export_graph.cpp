#include "harness/formats/archive/export_graph.hpp"

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// What stands in for a symbolic size that was saved with no hint.
constexpr std::int64_t kUnhintedSize = 8;

/// The schema's unions are objects with one key.
std::pair<std::string, const Json&> variant(const Json& value) {
  if (!value.is_object() || value.size() != 1) throw Malformed("expected an object with one key");
  return {value.begin().key(), value.begin().value()};
}

std::int64_t hinted_size(const Json& size) {
  if (size.contains("as_int")) return size.at("as_int");
  const Json& hint = size.at("as_expr").value("hint", Json());
  return hint.is_null() ? kUnhintedSize : hint.at("as_int").get<std::int64_t>();
}

bool is_strided(const Json& meta) {
  constexpr int kStrided = 7;
  return meta.value("layout", kStrided) == kStrided;
}

std::string export_device(const Json& device) {
  const Json index = device.value("index", Json());
  return device.at("type").get<std::string>() + (index.is_null() ? "" : ":" + index.dump());
}

Arg export_float(const Json& value) {
  if (!value.is_string()) return Arg::floating(value.get<double>());
  if (const auto real = to_real(value.get<std::string>())) return Arg::floating(*real);
  throw Malformed(shorten(value.dump(), 40) + " is not a number");
}

Arg enumerated(const Json& code, std::initializer_list<std::string_view> names) {
  const auto index = code.get<std::size_t>();
  if (index >= names.size() || names.begin()[index].empty())
    throw Malformed("unknown layout or memory format " + code.dump());
  return Arg::named(Arg::Kind::Name, "torch." + std::string(names.begin()[index]));
}

class ExportReader {
 public:
  Graph read(const Json& json) {
    Graph graph;
    for (const auto& input : json.at("inputs")) read_input(json, input, graph);
    for (const auto& node : json.at("nodes")) read_node(node, graph);
    for (const auto& output : json.at("outputs")) graph.outputs.push_back(argument(output));
    graph.single_output = json.value("is_single_tensor_return", false) && graph.outputs.size() == 1;
    return graph;
  }

  std::vector<Graph> take_bodies() { return std::move(bodies_); }

  std::string unsupported;

 private:
  void read_input(const Json& json, const Json& input, Graph& graph) {
    const Arg value = argument(input);
    // Constant inputs have been folded into the nodes that use them.
    if (!value.is(Arg::Kind::Ref)) return;
    Input out{.name = value.text};
    if (input.contains("as_tensor")) {
      const Json& meta = json.at("tensor_values").at(value.text);
      out.tensor = read_export_tensor(meta, value.text);
      if (!is_strided(meta))
        unsupported = shorten(value.text, 60) +
                      " is a sparse tensor, or has some other layout that cannot be rebuilt";
    }
    for (const std::string kind : {"bool", "float"}) {
      if (!input.contains("as_sym_" + kind)) continue;
      const Json& known = json.at("sym_" + kind + "_values").at(value.text);
      const Json hint =
          known.contains("as_expr") ? known.at("as_expr").value("hint", Json()) : known;
      out.scalar = kind == "bool" ? Arg::boolean(true) : Arg::floating(1);
      if (hint.is_null()) out.guessed[out.name] = out.scalar;
      if (!hint.is_null()) out.scalar = argument(hint);
    }
    if (input.contains("as_sym_int"))
      out.scalar = Arg::number(hinted_size(json.at("sym_int_values").at(value.text)));
    graph.inputs.push_back(std::move(out));
  }

  void read_node(const Json& json, Graph& graph) {
    Node node{.name = {}, .target = json.at("target")};
    if (node.target.starts_with("_operator.")) node.target.erase(0, 1);
    read_arguments(json.at("inputs"), node);
    node.source = source_of(json.value("metadata", Json::object()).value("stack_trace", ""));
    Arg results = Arg::of(Arg::Kind::Tuple, {});
    for (const auto& output : json.at("outputs")) results.items.push_back(argument(output));
    const bool boxed = node.target.starts_with("torch.ops.higher_order.") &&
                       json.value("is_hop_single_tensor_return", Json()) != true &&
                       !results.items.empty() && !results.items[0].is_sequence();
    bind(std::move(node), results.items.size() == 1 && !boxed ? results.items[0] : results, graph);
  }

  void read_arguments(const Json& inputs, Node& node) {
    // Schemas before 8 do not say which arguments are positional. Naming them is always right,
    // up to the last one whose name Python cannot pass.
    std::size_t positional = 1;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto name = inputs.at(i).at("name").get<std::string>();
      if (name == "self" || !is_identifier(name) || !node.target.starts_with("torch.ops."))
        positional = i + 1;
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Json& input = inputs.at(i);
      const Json kind = input.value("kind", Json());
      if (kind.is_null() ? i < positional
                         : kind != 2 || input.at("name").get<std::string>().empty()) {
        node.args.push_back(argument(input.at("arg")));
      } else {
        node.kwargs.emplace_back(input.at("name"), argument(input.at("arg")));
      }
    }
  }

  /// Adds `node`, and a getitem for each name inside `result`.
  void bind(Node node, const Arg& result, Graph& graph) {
    const auto name = result.is(Arg::Kind::Ref)
                          ? result.text
                          : namer_.unique(std::string(node.op_name()) + "_results");
    node.name = name;
    graph.nodes.push_back(std::move(node));
    for (std::int64_t i = 0; i < std::ssize(result.items); ++i) {
      const Arg& item = result.items[i];
      if (!item.is(Arg::Kind::Ref) && !item.is_sequence()) continue;
      bind({.name = {}, .target = std::string(kGetItem), .args = {Arg::ref(name), Arg::number(i)}},
           item, graph);
    }
  }

  Arg argument(const Json& value) {
    const auto [tag, content] = variant(value);
    return tagged(tag, content);
  }

  Arg tagged(const std::string& tag, const Json& content) {
    if (tag == "as_none") return {};
    if (tag == "as_name") return Arg::ref(content);
    if (tag == "as_tensor") return Arg::ref(content.at("name"));
    if (tag == "as_int") return Arg::number(content);
    if (tag == "as_float") return export_float(content);
    if (tag == "as_bool") return Arg::boolean(content);
    if (tag == "as_string") return Arg::string(content);
    if (tag == "as_operator") return Arg::named(Arg::Kind::Name, content);
    if (tag == "as_device") return Arg::named(Arg::Kind::Device, export_device(content));
    if (tag == "as_scalar_type")
      return Arg::named(Arg::Kind::Name, "torch." + std::string(dtype_exported_as(content).name));
    if (tag == "as_complex")
      return Arg::of(Arg::Kind::Complex,
                     {export_float(content.at("real")), export_float(content.at("imag"))});
    if (tag == "as_layout")
      return enumerated(content, {"", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr",
                                  "sparse_bsc", "_mkldnn", "strided"});
    if (tag == "as_memory_format") {
      return enumerated(content, {"", "contiguous_format", "channels_last", "channels_last_3d",
                                  "preserve_format"});
    }
    if (tag == "as_graph") return body(content);
    if (one_of(tag, {"as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor"}))
      return argument(content);
    if (tag == "as_string_to_argument") {
      Arg dict = Arg::of(Arg::Kind::Dict, {});
      for (const auto& item : content.items())
        dict.items.insert(dict.items.end(), {Arg::string(item.key()), argument(item.value())});
      return dict;
    }
    if (!tag.ends_with('s') || !content.is_array()) {
      unsupported =
          "the graph has an argument of the kind " + shorten(tag, 40) + ", which is not plain data";
      return {};
    }
    const auto single = tag == "as_nested_tensors"
                            ? "as_tensors"
                            : replace_all(tag.substr(0, tag.size() - 1), "_list", "s");
    Arg list = Arg::of(Arg::Kind::List, {});
    for (const auto& item : content) list.items.push_back(tagged(single, item));
    return list;
  }

  Arg body(const Json& content) {
    Graph graph = read(content.at("graph"));
    const auto name = content.at("name").get<std::string>();
    graph.name = namer_.unique(is_identifier(name) ? name : "body");
    for (auto& input : graph.inputs) input = {.name = input.name};
    bodies_.push_back(std::move(graph));
    return Arg::named(Arg::Kind::Body, bodies_.back().name);
  }

  /// The innermost frame of a Python traceback that is not inside an installed package.
  static std::string source_of(const std::string& trace) {
    const auto all = lines(trace);
    std::string source;
    for (std::size_t i = 0; i + 1 < all.size(); ++i) {
      const auto parts = split(all[i], '"');
      if (parts.size() != 3 || !parts[2].starts_with(", line ") ||
          (!source.empty() && contains(parts[1], "/torch/")))
        continue;
      source = std::string(parts[1]) + ":" + std::string(split(parts[2].substr(7), ',')[0]) + ": " +
               std::string(trim(all[i + 1]));
    }
    return source;
  }

  std::vector<Graph> bodies_;
  Namer namer_;
};

}  // namespace

Tensor read_export_tensor(const Json& meta, std::string storage_id) {
  Tensor tensor{.dtype = std::string(dtype_exported_as(meta.at("dtype")).name),
                .device = export_device(meta.at("device"))};
  for (const auto& size : meta.at("sizes")) {
    if (size.contains("as_expr")) tensor.dynamic.push_back(std::ssize(tensor.sizes));
    tensor.sizes.push_back(hinted_size(size));
  }
  for (const auto& stride : meta.at("strides")) tensor.strides.push_back(hinted_size(stride));
  if (!is_strided(meta)) tensor.strides = contiguous_strides(tensor.sizes);
  tensor.offset = hinted_size(meta.at("storage_offset"));
  tensor.storage = {.id = std::move(storage_id), .bytes = tensor.extent(), .guessed = true};
  return tensor;
}

Graph read_export_graph(const Json& graph, std::string& unsupported) {
  ExportReader reader;
  Graph out = reader.read(graph);
  out.bodies = reader.take_bodies();
  unsupported = reader.unsupported;
  return out;
}

}  // namespace fxr
