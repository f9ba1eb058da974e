#include "harness/formats/script/layers.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// Layers with no weights, whose reprs have the keywords of their functions. `#` is a rank.
const std::map<std::string_view, std::string_view> kPlainLayers = {
    {"AdaptiveAvgPool#d", "adaptive_avg_pool#d"},
    {"AvgPool#d", "avg_pool#d"},
    {"Dropout", "dropout"},
    {"ELU", "elu"},
    {"GELU", "gelu"},
    {"GLU", "glu"},
    {"Hardsigmoid", "hardsigmoid"},
    {"Hardswish", "hardswish"},
    {"LeakyReLU", "leaky_relu"},
    {"LogSoftmax", "log_softmax"},
    {"MaxPool#d", "max_pool#d"},
    {"ReLU", "relu"},
    {"ReLU6", "relu6"},
    {"SiLU", "silu"},
    {"Sigmoid", "sigmoid"},
    {"Softmax", "softmax"},
    {"Tanh", "tanh"},
};

class LayerReader {
 public:
  LayerReader(std::string attribute, std::string_view printed, Reading& reading)
      : attribute_(std::move(attribute)), repr_(parse_expression(printed)), reading_(reading) {
    if (!repr_.is(Expr::Kind::Call)) throw Malformed("expected a layer");
    if (!repr_.items[0].is(Expr::Kind::Attribute)) return;
    const bool cuda = repr_.items[0].text == "cuda";
    device_ = cuda ? "cuda" : device_literal(repr_.required(0, "device"));
    repr_ = Expr(repr_.items[0].items[0]);
  }

  void linear() {
    const auto out = size(1, "out_features");
    parameter("weight", {out, size(0, "in_features")});
    parameter("bias", {out}, is_on("bias"));
  }

  void convolution(std::size_t rank, bool transposed) {
    const auto in = size(0, "in_channels");
    const auto out = size(1, "out_channels");
    const Expr* grouped = repr_.keyword("groups");
    const auto groups = grouped == nullptr ? 1 : reading_.symbols.evaluate(*grouped);
    if (groups < 1) throw Malformed("groups must be at least 1");
    if (repr_.keyword("padding_mode") != nullptr)
      throw Malformed("a convolution with a padding_mode cannot be read; capture the program");
    Sizes sizes = transposed ? Sizes{in, out / groups} : Sizes{out, in / groups};
    const Sizes kernel = shape(2, "kernel_size", rank);
    sizes.insert(sizes.end(), kernel.begin(), kernel.end());
    parameter("weight", sizes);
    parameter("bias", {out}, is_on("bias"));
    pass_on({"stride", "padding", "output_padding", "dilation", "groups"});
  }

  void batch_norm() {
    const Sizes channels{size(0, "num_features")};
    statistic("running_mean", channels, 0);
    statistic("running_var", channels, 1);
    scale_and_shift(channels, "affine");
    layer.call.kwargs.emplace_back("training", Arg::boolean(true));
    // With no momentum, the first batch replaces the statistics.
    const Expr* momentum = repr_.keyword("momentum");
    if (momentum != nullptr && literal(*momentum).is(Arg::Kind::None)) {
      layer.call.kwargs.emplace_back("momentum", Arg::floating(1));
    } else {
      pass_on({"momentum"});
    }
  }

  void layer_norm() {
    const Sizes sizes = shape(0, "normalized_shape", 1);
    Arg& listed = layer.call.args.emplace_back(Arg::of(Arg::Kind::Tuple, {}));
    for (const auto size : sizes) listed.items.push_back(Arg::number(size));
    scale_and_shift(sizes, "elementwise_affine");
  }

  void group_norm() {
    layer.call.args.push_back(Arg::number(size(0, "num_groups")));
    scale_and_shift({size(1, "num_channels")}, "affine");
  }

  void embedding() {
    parameter("weight", {size(0, "num_embeddings"), size(1, "embedding_dim")});
    pass_on({"padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse"});
  }

  void plain() {
    for (std::size_t i = 1; i < repr_.items.size(); ++i) {
      const Expr& item = repr_.items[i];
      if (item.is(Expr::Kind::Keyword)) {
        pass_on({item.text});
      } else {
        layer.call.args.push_back(literal(item));
      }
    }
  }

  Layer layer;

 private:
  [[nodiscard]] bool is_on(std::string_view name) const { return flag(repr_.keyword(name), true); }

  std::int64_t size(std::size_t position, std::string_view name) {
    return reading_.symbols.evaluate(repr_.required(position, name));
  }

  /// One number stands for `rank` of them.
  Sizes shape(std::size_t position, std::string_view name, std::size_t rank) {
    const Expr& given = repr_.required(position, name);
    return given.value.is_sequence() ? reading_.symbols.evaluate_all(given)
                                     : Sizes(rank, size(position, name));
  }

  void pass_on(std::initializer_list<std::string_view> names) {
    for (const auto name : names) {
      const Expr* given = repr_.keyword(name);
      if (given == nullptr) continue;
      // Some reprs print words without their quotes: `padding=same`.
      const bool word =
          given->is(Expr::Kind::Name) && one_of(given->text, {"same", "valid", "none", "tanh"});
      layer.call.kwargs.emplace_back(name, word ? Arg::string(given->text) : literal(*given));
    }
  }

  /// Adds the call's next argument, which is None if it is not `present`.
  Input* weight(std::string_view name, const Sizes& sizes, bool present) {
    const auto key = fmt::format("{}.{}", attribute_, name);
    layer.call.args.push_back(present ? Arg::ref(key) : Arg{});
    if (!present) return nullptr;
    Tensor tensor = plain_tensor(reading_.new_storage_id(), dtype_named("float32"), sizes, device_);
    validate(tensor);
    return &(layer.weights[key] = {.name = {}, .tensor = std::move(tensor)});
  }

  void parameter(std::string_view name, const Sizes& sizes, bool present = true) {
    Input* input = weight(name, sizes, present);
    if (input == nullptr) return;
    input->role = Input::Role::Parameter;
    input->tensor.value().requires_grad = true;
  }

  void statistic(std::string_view name, const Sizes& sizes, std::int64_t start) {
    Input* input = weight(name, sizes, is_on("track_running_stats"));
    if (input == nullptr) return;
    input->tensor.value().storage.fill = {.kind = Fill::Kind::Constant, .low = start};
    input->tensor.value().storage.guessed = false;
  }

  void scale_and_shift(const Sizes& sizes, std::string_view switched_by) {
    parameter("weight", sizes, is_on(switched_by));
    parameter("bias", sizes, is_on(switched_by) && is_on("bias"));
    pass_on({"eps"});
  }

  std::string attribute_;
  Expr repr_;
  Reading& reading_;
  std::string device_ = "cpu";
};

}  // namespace

std::optional<Layer> read_layer(const std::string& attribute, std::string_view printed,
                                Reading& reading) {
  std::string type(printed.substr(0, printed.find('(')));
  const bool ranked = type.ends_with("1d") || type.ends_with("2d") || type.ends_with("3d");
  const char rank = ranked ? std::exchange(type[type.size() - 2], '#') : '0';
  const auto read = [&](std::string_view function, auto fill, auto... options) {
    LayerReader reader(attribute, printed, reading);
    (reader.*fill)(options...);
    reader.layer.call.target = (function == "flatten" ? "torch." : "torch.nn.functional.") +
                               replace_all(std::string(function), "#", std::string(1, rank));
    return std::move(reader.layer);
  };
  const auto dims = static_cast<std::size_t>(rank - '0');
  if (type == "Identity") return Layer{};
  if (type == "Flatten") return read("flatten", &LayerReader::plain);
  if (type == "Linear") return read("linear", &LayerReader::linear);
  if (type == "Conv#d") return read("conv#d", &LayerReader::convolution, dims, false);
  if (type == "ConvTranspose#d")
    return read("conv_transpose#d", &LayerReader::convolution, dims, true);
  if (type == "BatchNorm#d") return read("batch_norm", &LayerReader::batch_norm);
  if (type == "LayerNorm") return read("layer_norm", &LayerReader::layer_norm);
  if (type == "GroupNorm") return read("group_norm", &LayerReader::group_norm);
  if (type == "Embedding") return read("embedding", &LayerReader::embedding);
  const auto plain = kPlainLayers.find(type);
  if (plain == kPlainLayers.end()) return std::nullopt;
  return read(plain->second, &LayerReader::plain);
}

}  // namespace fxr
