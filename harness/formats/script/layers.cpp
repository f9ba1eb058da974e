#include "harness/formats/script/layers.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/script/layer_kinds.hpp"
#include "harness/formats/script/literal.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

/// Turns one call of a layer's class into the call of its function.
class LayerReader {
 public:
  LayerReader(std::string attribute, const LayerKind& kind, std::size_t rank, Placement placement,
              Reading& reading)
      : attribute_(std::move(attribute)),
        kind_(kind),
        rank_(rank),
        placement_(std::move(placement)),
        reading_(reading) {}

  /// Returns false if the layer has a setting that its function cannot express.
  bool add_to(Layer& layer, const Expr& built) {
    using Weights = LayerKind::Weights;
    name_arguments(built);
    if (given_.contains("padding_mode") && setting("padding_mode").text != "zeros") return false;
    switch (kind_.weights) {
      case Weights::None: plain(); break;
      case Weights::Linear: linear(); break;
      case Weights::Convolution:
      case Weights::Transposed: convolution(kind_.weights == Weights::Transposed); break;
      case Weights::BatchNorm: running_norm("training"); break;
      case Weights::InstanceNorm: running_norm("use_input_stats"); break;
      case Weights::LayerNorm: layer_norm(); break;
      case Weights::GroupNorm: group_norm(); break;
      case Weights::Embedding: embedding(); break;
      case Weights::PRelu: parameter("weight", {size("num_parameters")}); break;
    }
    call_.target = (contains(kind_.function, ".") ? "" : "torch.nn.functional.") +
                   replace_all(std::string(kind_.function), "#", std::to_string(rank_));
    layer.calls.push_back(std::move(call_));
    layer.weights.merge(weights_);
    return true;
  }

 private:
  void name_arguments(const Expr& built) {
    const Expr declared = parse_expression(fmt::format("f({})", kind_.parameters));
    for (const auto& parameter : declared.items) {
      if (parameter.is(Expr::Kind::Keyword)) given_[parameter.text] = parameter.items[0];
    }
    for (std::size_t i = 1; i < built.items.size(); ++i) {
      const Expr& item = built.items[i];
      if (item.is(Expr::Kind::Keyword)) {
        given_[item.text] = item.items[0];
      } else if (i < declared.items.size()) {
        given_[declared.items[i].text] = item;
      } else {
        throw Malformed(fmt::format("{}() has too many arguments", built.callee()));
      }
    }
  }

  [[nodiscard]] const Expr& required(const std::string& name) const {
    if (!given_.contains(name))
      throw Malformed(fmt::format("{} lacks its argument {}", attribute_, name));
    return given_.at(name);
  }

  [[nodiscard]] Arg setting(const std::string& name) const {
    const Expr& given = required(name);
    // Some reprs print words without their quotes: `padding=same`.
    const bool word = given.is(Expr::Kind::Name) && is_identifier(given.text) &&
                      one_of(name, {"padding", "padding_mode", "approximate", "mode"});
    return word ? Arg::string(given.text) : literal(given);
  }

  [[nodiscard]] bool is_on(const std::string& name) const {
    return !given_.contains(name) || flag(&given_.at(name));
  }

  std::int64_t size(const std::string& name) { return reading_.symbols.evaluate(required(name)); }

  /// One number stands for `count` of them.
  Sizes shape(const std::string& name, std::size_t count) {
    const Expr& given = required(name);
    return given.value.is_sequence() ? reading_.symbols.evaluate_all(given)
                                     : Sizes(count, size(name));
  }

  void pass_sizes(const Sizes& sizes) {
    Arg& listed = call_.args.emplace_back(Arg::of(Arg::Kind::Tuple, {}));
    for (const auto size : sizes) listed.items.push_back(Arg::number(size));
  }

  void pass_on(std::initializer_list<std::string> names) {
    for (const auto& name : names) {
      if (given_.contains(name)) call_.kwargs.emplace_back(name, setting(name));
    }
  }

  void plain() {
    if (kind_.function == "pad") {
      pass_sizes(shape("padding", 2 * rank_));
      given_.erase("padding");
    }
    for (const auto& entry : given_) pass_on({entry.first});
    if (contains(kind_.function, "dropout"))
      call_.kwargs.emplace_back("training", Arg::boolean(placement_.training));
  }

  void linear() {
    parameter("weight", {size("out_features"), size("in_features")});
    parameter("bias", {size("out_features")}, is_on("bias"));
  }

  void convolution(bool transposed) {
    const auto in = size("in_channels");
    const auto out = size("out_channels");
    const auto groups = size("groups");
    if (groups < 1) throw Malformed("groups must be at least 1");
    Sizes sizes = transposed ? Sizes{in, out / groups} : Sizes{out, in / groups};
    const Sizes kernel = shape("kernel_size", rank_);
    sizes.insert(sizes.end(), kernel.begin(), kernel.end());
    parameter("weight", sizes);
    parameter("bias", {out}, is_on("bias"));
    pass_on({"stride", "padding", "output_padding", "dilation"});
    if (groups > 1) pass_on({"groups"});
  }

  /// `switch_name` is the keyword that asks for the batch's own statistics.
  void running_norm(const std::string& switch_name) {
    const Sizes channels{size("num_features")};
    statistic("running_mean", channels, 0);
    statistic("running_var", channels, 1);
    scale_and_shift(channels, "affine");
    call_.kwargs.emplace_back(switch_name,
                              Arg::boolean(placement_.training || !is_on("track_running_stats")));
    // With no momentum, the first batch replaces the statistics.
    if (given_.contains("momentum") && is_none(given_.at("momentum"))) {
      call_.kwargs.emplace_back("momentum", Arg::floating(1));
    } else {
      pass_on({"momentum"});
    }
  }

  void layer_norm() {
    const Sizes sizes = shape("normalized_shape", 1);
    pass_sizes(sizes);
    scale_and_shift(sizes, "elementwise_affine");
  }

  void group_norm() {
    call_.args.push_back(Arg::number(size("num_groups")));
    scale_and_shift({size("num_channels")}, "affine");
  }

  void embedding() {
    parameter("weight", {size("num_embeddings"), size("embedding_dim")});
    pass_on({"padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse"});
  }

  /// Adds the call's next argument, which is None if it is not `present`.
  Input* weight(std::string_view name, const Sizes& sizes, bool present) {
    const auto key = fmt::format("{}.{}", attribute_, name);
    call_.args.push_back(present ? Arg::ref(key) : Arg{});
    if (!present) return nullptr;
    Tensor tensor = plain_tensor(reading_.new_storage_id(), dtype_named("float32"), sizes);
    validate(tensor);
    placement_.apply_to_held(tensor, reading_.options.store);
    return &(weights_[key] = {.name = {}, .tensor = std::move(tensor)});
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

  void scale_and_shift(const Sizes& sizes, const std::string& switched_by) {
    parameter("weight", sizes, is_on(switched_by));
    if (kind_.function != "rms_norm") parameter("bias", sizes, is_on(switched_by) && is_on("bias"));
    pass_on({"eps"});
  }

  std::string attribute_;
  const LayerKind& kind_;
  std::size_t rank_;
  Placement placement_;
  Reading& reading_;
  std::map<std::string, Expr> given_;
  Node call_;
  Variables weights_;
};

/// `outer` is what was asked of the modules around this one, and so comes last.
bool add_layer(Layer& layer, const std::string& attribute, const Expr& expr, const Placement& outer,
               Reading& reading) {
  Placement placement;
  const Expr built = placement.note_all(expr);
  if (!built.is(Expr::Kind::Call)) return false;
  const auto callee = built.callee();
  std::string type(split(callee, '.').back());
  if (type != callee && !callee.starts_with("torch.nn.") && !callee.starts_with("nn."))
    return false;
  if (contains_any(callee, {"quantiz", ".qat.", ".intrinsic."})) return false;
  Placement made;
  made.note_keywords(built);
  for (const Placement* later : {&std::as_const(placement), &outer}) {
    if (!later->device.empty()) made.device = later->device;
    if (later->dtype != nullptr) made.dtype = later->dtype;
    made.training &= later->training;
  }
  for (std::size_t i = 1; type == "Sequential" && i < built.items.size(); ++i) {
    if (!add_layer(layer, fmt::format("{}.{}", attribute, i - 1), built.items[i], made, reading))
      return false;
  }
  if (one_of(type, {"Identity", "Sequential"})) return true;
  const bool ranked = type.ends_with("1d") || type.ends_with("2d") || type.ends_with("3d");
  const std::size_t rank = ranked ? std::exchange(type[type.size() - 2], '#') - '0' : 0;
  const LayerKind* kind = find_layer_kind(type);
  return kind != nullptr && LayerReader(attribute, *kind, rank, made, reading).add_to(layer, built);
}

}  // namespace

std::optional<Layer> read_layer(const std::string& attribute, const Expr& built, Reading& reading) {
  Layer layer;
  if (!add_layer(layer, attribute, built, reading.placement, reading)) return std::nullopt;
  return layer;
}

}  // namespace fxr
