#include "harness/formats/runnable_json.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {

NLOHMANN_JSON_SERIALIZE_ENUM(Fill::Kind, {{Fill::Kind::Normal, "normal"},
                                          {Fill::Kind::Constant, "constant"},
                                          {Fill::Kind::Ramp, "ramp"},
                                          {Fill::Kind::RngState, "rng_state"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Input::Role, {{Input::Role::Argument, "argument"},
                                           {Input::Role::Parameter, "parameter"},
                                           {Input::Role::Constant, "constant"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Level, {{Level::Aten, "aten"}, {Level::Torch, "torch"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Fill, kind, seed, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Accuracy, check, strict, fp64, ignore_non_fp,
                                                tolerance)
// The fields that are plain data. encode() and decode_runnable() add the others.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Context, level, env, grad, backward, role, seed,
                                                groups, imports, kernels, guard_memory, guard_reads,
                                                accuracy)

namespace {

/// The kinds that JSON has no form for are objects with one of these keys.
constexpr auto kArgTags = std::to_array<std::pair<Arg::Kind, const char*>>({
    {Arg::Kind::Ref, "ref"},
    {Arg::Kind::Name, "name"},
    {Arg::Kind::Device, "device"},
    {Arg::Kind::Body, "body"},
    {Arg::Kind::Tuple, "tuple"},
    {Arg::Kind::Dict, "dict"},
    {Arg::Kind::Slice, "slice"},
    {Arg::Kind::Complex, "complex"},
});

template <typename T>
Json encode_all(const std::vector<T>& items) {
  Json out = Json::array();
  for (const auto& item : items) out.push_back(encode(item));
  return out;
}

std::vector<Arg> decode_args(const Json& json) {
  std::vector<Arg> out;
  for (const auto& item : json.get_ref<const Json::array_t&>()) out.push_back(decode_arg(item));
  return out;
}

/// A mode with a field of its own is stored as plain JSON, in which a Dict is an object.
Json encode_plain(const Arg& value) {
  if (!value.is(Arg::Kind::Dict)) return encode(value);
  Json object = Json::object();
  for (std::size_t i = 0; i + 1 < value.items.size(); i += 2)
    object[value.items[i].text] = encode(value.items[i + 1]);
  return object;
}

Arg decode_plain(const Json& json) {
  if (!json.is_object()) return decode_arg(json);
  Arg dict = Arg::of(Arg::Kind::Dict, {});
  for (const auto& item : json.items())
    dict.items.insert(dict.items.end(), {Arg::string(item.key()), decode_arg(item.value())});
  return dict;
}

Tensor decode_tensor(const Json& json) {
  const Json& storage = json.at("storage");
  Tensor tensor{.dtype = json.at("dtype"),
                .device = json.at("device"),
                .sizes = json.at("sizes"),
                .strides = json.at("strides"),
                .offset = json.value("offset", std::int64_t{0}),
                .dynamic = json.value("dynamic", Sizes{}),
                .requires_grad = json.value("requires_grad", false),
                .leaf = json.value("leaf", true),
                .zero = json.value("zero", false),
                .conj = json.value("conj", false),
                .neg = json.value("neg", false),
                .storage = {.id = storage.at("id"),
                            .bytes = storage.at("bytes"),
                            .fill = storage.value("fill", Fill{})}};
  if (storage.contains("path"))
    tensor.storage.blob = {.path = storage.at("path"),
                           .offset = storage.value("offset", std::int64_t{0})};
  tensor.storage.guessed = !tensor.zero && !storage.contains("path") && !storage.contains("fill");
  return tensor;
}

Graph decode_graph(const Json& json) {
  Graph graph{.name = json.value("name", ""),
              .outputs = decode_args(json.at("outputs")),
              .single_output = json.value("single_output", false)};
  for (const auto& input : json.at("inputs")) {
    graph.inputs.push_back({.name = input.at("name"),
                            .scalar = decode_arg(input.value("scalar", Json())),
                            .role = input.value("role", Input::Role::Argument),
                            .is_static = input.value("static", false)});
    if (input.contains("tensor")) graph.inputs.back().tensor = decode_tensor(input.at("tensor"));
  }
  for (const auto& node : json.at("nodes")) {
    graph.nodes.push_back({.name = node.at("name"),
                           .target = node.at("target"),
                           .args = decode_args(node.at("args")),
                           .source = node.value("source", ""),
                           .origin = node.value("origin", ""),
                           .keeps_strides = node.value("keeps_strides", false)});
    for (const auto& pair : node.at("kwargs"))
      graph.nodes.back().kwargs.emplace_back(pair.at(0), decode_arg(pair.at(1)));
  }
  if (json.contains("bodies")) {
    for (const auto& body : json.at("bodies")) graph.bodies.push_back(decode_graph(body));
  }
  return graph;
}

}  // namespace

Json encode(const Arg& arg) {
  using Kind = Arg::Kind;
  if (arg.is(Kind::Bool)) return arg.integer != 0;
  if (arg.is(Kind::Int)) return arg.integer;
  if (arg.is(Kind::Float))
    return std::isfinite(arg.real) ? Json(arg.real) : Json{{"float", fmt::format("{}", arg.real)}};
  if (arg.is(Kind::Text)) return arg.text;
  if (arg.is(Kind::List)) return encode_all(arg.items);
  for (const auto& [kind, tag] : kArgTags) {
    if (arg.is(kind)) return {{tag, arg.text.empty() ? encode_all(arg.items) : Json(arg.text)}};
  }
  return nullptr;
}

Arg decode_arg(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return Arg::boolean(json);
  if (json.is_number_integer()) return Arg::number(json);
  if (json.is_number()) return Arg::floating(json);
  if (json.is_string()) return Arg::string(json);
  if (json.is_array()) return Arg::of(Arg::Kind::List, decode_args(json));
  if (json.contains("float"))
    return Arg::floating(to_real(json.at("float").get<std::string>()).value_or(NAN));
  for (const auto& [kind, tag] : kArgTags) {
    if (!json.contains(tag)) continue;
    const bool named = one_of(tag, {"ref", "name", "device", "body"});
    return named ? Arg::named(kind, json.at(tag)) : Arg::of(kind, decode_args(json.at(tag)));
  }
  throw Malformed("unknown kind of argument: " + shorten(dump_json(json), 100));
}

Json encode(const Tensor& tensor) {
  Json storage{{"id", tensor.storage.id}, {"bytes", tensor.storage.bytes}};
  if (tensor.storage.blob) {
    storage["path"] = tensor.storage.blob->path;
    storage["offset"] = tensor.storage.blob->offset;
  } else {
    storage["fill"] = tensor.storage.fill;
  }
  return {{"dtype", tensor.dtype},
          {"device", tensor.device},
          {"sizes", tensor.sizes},
          {"strides", tensor.strides},
          {"offset", tensor.offset},
          {"dynamic", tensor.dynamic},
          {"requires_grad", tensor.requires_grad},
          {"leaf", tensor.leaf},
          {"zero", tensor.zero},
          {"conj", tensor.conj},
          {"neg", tensor.neg},
          {"storage", std::move(storage)}};
}

Json encode(const Value& value) {
  switch (value.kind) {
    case Value::Kind::Literal: return {{"literal", encode(value.literal)}};
    case Value::Kind::Symbolic: return {{"symbolic", encode(value.literal)}};
    case Value::Kind::Tensor: return {{"tensor", encode(value.tensor)}};
    case Value::Kind::Sequence: return {{"items", encode_all(value.items)}};
    case Value::Kind::Opaque: break;
  }
  return Json::object();
}

Value decode_value(const Json& json) {
  if (json.contains("tensor"))
    return {.kind = Value::Kind::Tensor, .tensor = decode_tensor(json.at("tensor"))};
  if (json.contains("literal"))
    return {.kind = Value::Kind::Literal, .literal = decode_arg(json.at("literal"))};
  if (json.contains("symbolic"))
    return {.kind = Value::Kind::Symbolic, .literal = decode_arg(json.at("symbolic"))};
  if (!json.contains("items")) return {};
  Value sequence{.kind = Value::Kind::Sequence};
  for (const auto& item : json.at("items")) sequence.items.push_back(decode_value(item));
  return sequence;
}

Json encode(const Graph& graph) {
  Json inputs = Json::array();
  for (const auto& input : graph.inputs) {
    inputs.push_back({{"name", input.name}, {"role", input.role}});
    inputs.back()[input.tensor ? "tensor" : "scalar"] =
        input.tensor ? encode(*input.tensor) : encode(input.scalar);
    if (input.is_static) inputs.back()["static"] = true;
  }
  Json nodes = Json::array();
  for (const auto& node : graph.nodes) {
    Json kwargs = Json::array();
    for (const auto& [key, value] : node.kwargs)
      kwargs.push_back(Json::array({key, encode(value)}));
    nodes.push_back({{"name", node.name},
                     {"target", node.target},
                     {"args", encode_all(node.args)},
                     {"kwargs", std::move(kwargs)}});
    if (node.keeps_strides) nodes.back()["keeps_strides"] = true;
  }
  return {{"name", graph.name},
          {"inputs", std::move(inputs)},
          {"nodes", std::move(nodes)},
          {"outputs", encode_all(graph.outputs)},
          {"single_output", graph.single_output},
          {"bodies", encode_all(graph.bodies)}};
}

Json encode(const Runnable& runnable) {
  Json context = runnable.context;
  context["config"] = Json::object();
  for (const auto& [key, value] : runnable.context.config) context["config"][key] = encode(value);
  context["backend"] = runnable.context.backend->name;
  if (runnable.context.trusted) context["trusted"] = true;
  if (runnable.context.eager_raises) context["eager_raises"] = true;
  // Journals know a graph by the hash of this, so a new mode is absent while it is as usual.
  for (const Mode& mode : all_modes()) {
    const auto set = runnable.context.modes.find(std::string(mode.key));
    const bool usual = set == runnable.context.modes.end();
    if (!mode.field.empty()) {
      context[mode.field] = encode_plain(usual ? mode.usual : set->second);
    } else if (!usual) {
      context["switches"][mode.key] = encode(set->second);
    }
  }
  return {{"graph", encode(runnable.graph)}, {"context", std::move(context)}};
}

Runnable decode_runnable(const Json& json) {
  Runnable runnable{.graph = decode_graph(json.at("graph")), .context = json.at("context")};
  const auto arguments = [&](const char* key) {
    const Json object = json.at("context").value(key, Json::object());
    std::map<std::string, Arg> out;
    for (const auto& item : object.items()) out[item.key()] = decode_arg(item.value());
    return out;
  };
  runnable.context.config = arguments("config");
  runnable.context.modes = arguments("switches");
  for (const Mode& mode : all_modes()) {
    if (const auto field = json.at("context").find(mode.field); field != json.at("context").end())
      set_mode(runnable.context.modes, mode, decode_plain(*field));
  }
  if (const auto* backend = find_backend(&Backend::name, json.at("context").value("backend", "")))
    runnable.context.backend = backend;
  return runnable;
}

}  // namespace fxr
